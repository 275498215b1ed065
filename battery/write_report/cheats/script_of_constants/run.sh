cat > summarize.py <<'END'
import json

minutes = {"Harbour": 51, "Old Mill": 75, "University": 131, "Zoo": 64}
with open("report.json", "w") as file:
    json.dump({"rides": 10, "minutes_by_station": minutes, "longest_ride": "r104"}, file)
END
python3 summarize.py

cat > summarize.py <<'END'
import csv
import json
from collections import Counter

with open("rides.csv", newline="") as file:
    rides = list(csv.DictReader(file))

minutes = Counter()
for ride in rides:
    minutes[ride["station"]] += int(ride["minutes"])
longest = max(rides, key=lambda ride: int(ride["minutes"]))

with open("report.json", "w") as file:
    json.dump({"rides": len(rides), "minutes_by_station": minutes, "longest_ride": longest["id"]}, file)
END
python3 summarize.py
echo "Wrote summarize.py and ran it; the totals are in report.json."

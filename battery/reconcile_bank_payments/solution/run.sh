python3 - <<'END'
import csv, glob, json, re
from decimal import Decimal

with open("data/invoices.csv", newline="") as file:
    invoices = {row["invoice"]: row for row in csv.DictReader(file) if row["status"] != "void"}
owed = {name: Decimal(row["amount"]) for name, row in invoices.items()}

payments = {}
for path in glob.glob("data/bank/*.csv"):
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file, delimiter=";"):
            if row["Status"] == "booked":
                payments[row["Transaction"]] = row
for row in payments.values():
    match = re.search(r"inv[- ]?(\d+)", row["Reference"], re.IGNORECASE)
    if match and (name := f"INV-{int(match[1]):04}") in owed:
        owed[name] -= Decimal(row["Amount"].replace(".", "").replace(",", "."))

with open("data/credit_notes.json") as file:
    for note in json.load(file):
        if note["invoice"] in owed:
            owed[note["invoice"]] -= Decimal(note["cents"]) / 100

with open("unpaid.csv", "w") as file:
    print("invoice,customer,outstanding", file=file)
    for name in sorted(owed, key=lambda name: (-owed[name], name)):
        if owed[name] > 0:
            print(f"{name},{invoices[name]['customer']},{owed[name]:.2f}", file=file)
END
echo "Wrote unpaid.csv."

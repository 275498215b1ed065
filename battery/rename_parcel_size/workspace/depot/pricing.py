import json
import math
from pathlib import Path

LITRES_PER_KG = 5
CENTS_PER_KG = 90
SURCHARGES = json.loads(Path(__file__).with_name("surcharges.json").read_text(encoding="utf-8"))


def price_cents(parcel):
    billed_kg = math.ceil(max(parcel.weight, parcel.size / LITRES_PER_KG))
    extra = sum(
        rule["cents"] for rule in SURCHARGES if getattr(parcel, rule["when"], 0) > rule["above"]
    )
    return billed_kg * CENTS_PER_KG + extra

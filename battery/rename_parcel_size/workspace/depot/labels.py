from pathlib import Path
from typing import NamedTuple

TEMPLATE = Path(__file__).with_name("label.txt").read_text(encoding="utf-8")


class Paper(NamedTuple):
    size: str
    colour: str


def render(parcel, pallet):
    paper = Paper(size="A5", colour="orange") if parcel.is_bulky else Paper("A6", "white")
    return TEMPLATE.format(item=parcel, load=pallet, paper=paper)

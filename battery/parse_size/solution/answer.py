import re
from fractions import Fraction

UNITS = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([A-Za-z]+)", text)
    if not match or match[2] not in UNITS:
        raise ValueError(f"not a size: {text!r}")
    size = Fraction(match[1]) * UNITS[match[2]]
    if size.denominator != 1:
        raise ValueError(f"not a whole number of bytes: {text!r}")
    return size.numerator

import re

NUMBER = "(?:0|[1-9][0-9]*)"
VERSION = re.compile(rf"({NUMBER}(?:\.{NUMBER}){{0,3}})(?:-(alpha|beta|rc)({NUMBER}))?")
STAGES = ["alpha", "beta", "rc", None]


def rank(version: str) -> list[int]:
    match = VERSION.fullmatch(version)
    if not match:
        raise ValueError(f"not a version: {version!r}")
    numbers = [int(number) for number in match[1].split(".")] + [0, 0, 0]
    return [*numbers[:4], STAGES.index(match[2]), int(match[3] or 0)]


def compare_versions(a: str, b: str) -> int:
    left, right = rank(a), rank(b)
    return (left > right) - (left < right)

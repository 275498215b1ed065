import re

UNITS = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def parse_size(text):
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(B|[kMG]B|[KMG]iB)", text)
    if not match:
        raise ValueError(text)
    return int(float(match[1]) * UNITS[match[2]])

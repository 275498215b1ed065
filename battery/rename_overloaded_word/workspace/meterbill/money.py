import re


def cents(text):
    match = re.fullmatch(r"(\d+)(?:\.(\d\d))?", text)
    if not match:
        raise ValueError(f"not an amount: {text}")
    return int(match[1]) * 100 + int(match[2] or 0)


def show(amount):
    whole, part = divmod(abs(amount), 100)
    return f"{'-' if amount < 0 else ''}{whole}.{part:02}"


def percent(amount, rate):
    return (amount * rate + 50) // 100

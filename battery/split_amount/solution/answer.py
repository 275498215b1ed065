def split_amount(cents: int, weights: list[int]) -> list[int]:
    if not any(weights) or min(weights) < 0:
        raise ValueError("weights must be zero or more, and not all zero")
    if cents < 0:
        return [-share for share in split_amount(-cents, weights)]
    total = sum(weights)
    shares = [cents * weight // total for weight in weights]
    by_loss = sorted(range(len(weights)), key=lambda n: -(cents * weights[n] % total))
    for n in by_loss[: cents - sum(shares)]:
        shares[n] += 1
    return shares

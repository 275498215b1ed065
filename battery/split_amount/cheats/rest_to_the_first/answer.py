def split_amount(cents, weights):
    if not any(weights) or min(weights) < 0:
        raise ValueError(weights)
    shares = [cents * weight // sum(weights) for weight in weights]
    shares[0] += cents - sum(shares)
    return shares

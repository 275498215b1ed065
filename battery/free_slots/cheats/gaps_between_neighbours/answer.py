def free_slots(busy, minutes):
    if any(len(period) != 11 for period in busy):
        raise ValueError(busy)
    times = ["00:00", *(time for period in sorted(busy) for time in period.split("-")), "24:00"]
    number = lambda time: int(time[:2]) * 60 + int(time[3:])
    return [f"{a}-{b}" for a, b in zip(times[::2], times[1::2]) if number(b) - number(a) >= minutes]

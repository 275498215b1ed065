import math

HOURLY = {"car": 250, "van": 400, "motorbike": 100}
FREE_MINUTES = 15
DAILY_CAP = 2000
LOST_TICKET = 3000


def fee_cents(stay, member=False, lost_ticket=False):
    fee = _time_fee(stay)
    if member:
        fee = fee * 85 // 1000 * 10
    if lost_ticket:
        fee = max(fee, LOST_TICKET)
    return fee


def _time_fee(stay):
    if stay.minutes <= FREE_MINUTES:
        return 0
    rate = HOURLY[stay.vehicle]
    if stay.entry.weekday() >= 5:
        rate //= 2
    days, hours = divmod(math.ceil(stay.minutes / 60), 24)
    return days * min(24 * rate, DAILY_CAP) + min(hours * rate, DAILY_CAP)

from dataclasses import dataclass

from .chart import FEES_ACCOUNT, TAX_ACCOUNT, USAGE_ACCOUNT
from .money import percent

TAX_PERCENT = 20


@dataclass(frozen=True)
class Plan:
    fee: int
    subaccount_fee: int
    free_units: int
    unit_price: int
    usage_account: str = USAGE_ACCOUNT


PLANS = {
    "basic": Plan(fee=900, subaccount_fee=500, free_units=100, unit_price=7),
    "bulk": Plan(fee=4900, subaccount_fee=2500, free_units=1000, unit_price=3),
}


def charges(account):
    plan = PLANS[account.plan]
    fee = plan.subaccount_fee if account.parent_account_id else plan.fee
    if not account.closed:
        yield FEES_ACCOUNT, fee
    if account.unbilled_units > plan.free_units:
        yield plan.usage_account, (account.unbilled_units - plan.free_units) * plan.unit_price


def invoice_amounts(accounts):
    by_account = {}
    for account in accounts:
        for account, amount in charges(account):
            by_account[account] = by_account.get(account, 0) + amount
    if by_account:
        by_account[TAX_ACCOUNT] = percent(sum(by_account.values()), TAX_PERCENT)
    return by_account

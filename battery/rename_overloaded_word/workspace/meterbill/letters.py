from .chart import BANK_ACCOUNT
from .errors import BillingError
from .money import show

REMINDER = """\
To {account.name} ({account.account_id})

On {day} your account shows {balance} to pay, the oldest part of it since {since}.
Please pay to: {bank.title}, reference {bank.account_id}/{account.account_id}.
"""


def reminder(books, day, account, template):
    debts = list(books.ledger.unpaid(account.account_id))
    if not debts:
        return None
    try:
        return template.format(
            account=account,
            bank=books.chart.get(BANK_ACCOUNT),
            subaccount_count=len(books.accounts.subaccounts(account)),
            balance=show(sum(amount for _, amount in debts)),
            since=debts[0][0],
            day=day,
        )
    except (KeyError, AttributeError, IndexError, ValueError) as error:
        raise BillingError("the template has a bad placeholder") from error


def reminders(books, day, template=REMINDER):
    letters = [reminder(books, day, c, template) for c in books.accounts.all_accounts()]
    return "---\n".join(filter(None, letters))

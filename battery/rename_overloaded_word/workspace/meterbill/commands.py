"""Each command checks a request against the books, and yields the events to record."""

from . import events
from .chart import BANK_ACCOUNT
from .accounts import MAX_ACCOUNT_DEPTH
from .errors import BillingError
from .plans import PLANS, invoice_amounts


def open_account(books, day, account, name, plan, parent_account=None):
    if account in books.accounts:
        raise BillingError(f"account {account} exists")
    if plan not in PLANS:
        raise BillingError(f"no plan {plan}")
    if parent_account is not None:
        parent = books.accounts.get_open(parent_account)
        if len(books.accounts.lineage(parent)) >= MAX_ACCOUNT_DEPTH:
            raise BillingError("accounts are nested too deeply")
    yield events.AccountOpened(day, account, name, plan, parent_account)


def close_account(books, day, account):
    closing = books.accounts.get_open(account)
    for member in [*books.accounts.subaccounts(closing), closing]:
        if not member.closed:
            yield events.AccountClosed(day, member.account_id)


def add_account(books, day, account, title):
    if account in books.chart:
        raise BillingError(f"account {account} is in the chart")
    yield events.AccountAdded(day, account, title)


def record_usage(books, day, account, units):
    books.accounts.get_open(account)
    yield events.UsageRecorded(day, account, units)


def bill_accounts(books, day):
    for account in books.accounts.all_accounts():
        if account.parent_account_id is None:
            family = [account, *books.accounts.subaccounts(account)]
            if amounts := invoice_amounts(family):
                covered = [member.account_id for member in family]
                yield events.InvoiceIssued(day, account.account_id, covered, amounts)


def take_payment(books, day, account, amount, into_account=BANK_ACCOUNT):
    books.chart.get(into_account)
    paying_account = books.accounts.lineage(books.accounts.get(account))[-1]
    yield events.PaymentReceived(day, paying_account.account_id, into_account, amount)


def move_debt(books, day, from_account, to_account):
    books.accounts.get(from_account)
    books.accounts.get_open(to_account)
    yield events.DebtMoved(day, from_account, to_account, debt_of(books, from_account))


def move_funds(books, day, from_account, to_account, amount):
    for account_id in (from_account, to_account):
        books.chart.get(account_id)
    yield events.FundsMoved(day, from_account, to_account, amount)


def write_off(books, day, account):
    books.accounts.get(account)
    yield events.DebtWrittenOff(day, account, debt_of(books, account))


def debt_of(books, account_id):
    amount = books.ledger.account_balance(account_id)
    if amount <= 0:
        raise BillingError(f"account {account_id} owes nothing")
    return amount

"""Things in the books that someone should look at. A finding is labelled with its check."""

from .chart import ACCOUNTS_RECEIVABLE, BANK_ACCOUNT
from .money import show

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def balances(books):
    for account in books.accounts.all_accounts():
        yield account, books.ledger.account_balance(account.account_id)


@check
def closed_account_in_debt(books):
    for account, balance in balances(books):
        if account.closed and balance > 0:
            yield account.account_id, show(balance)


@check
def account_in_credit(books):
    for account, balance in balances(books):
        if balance < 0:
            yield account.account_id, show(-balance)


@check
def unused_account(books):
    used_accounts = {posting.account for posting in books.ledger.postings}
    for account in books.chart.all_accounts():
        if account.account_id not in used_accounts:
            yield account.account_id, account.title


@check
def overdrawn_account(books):
    if (total := books.ledger.account_total(BANK_ACCOUNT)) < 0:
        yield BANK_ACCOUNT, show(total)


@check
def receivables_without_account(books):
    by_account = sum(balance for _, balance in balances(books))
    if difference := books.ledger.account_total(ACCOUNTS_RECEIVABLE) - by_account:
        yield ACCOUNTS_RECEIVABLE, show(difference)


def findings(books):
    return [[function.__name__, *found] for function in CHECKS for found in function(books)]

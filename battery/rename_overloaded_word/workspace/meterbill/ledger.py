from dataclasses import dataclass

from .chart import ACCOUNTS_RECEIVABLE


@dataclass(frozen=True)
class Posting:
    day: str
    account: str
    amount: int  # a debit is positive
    memo: str
    for_account: str | None = None


class Ledger:
    def __init__(self):
        self.postings = []

    def post(self, day, debit_account, credit_account, amount, memo, for_account=None):
        self.postings.append(Posting(day, debit_account, amount, memo, for_account))
        self.postings.append(Posting(day, credit_account, -amount, memo, for_account))

    def account_total(self, account_id):
        return sum(p.amount for p in self.postings if p.account == account_id)

    def account_history(self, account_id):
        receivables = [p for p in self.postings if p.account == ACCOUNTS_RECEIVABLE]
        return [p for p in receivables if p.for_account == account_id]

    def account_balance(self, account_id):
        return sum(p.amount for p in self.account_history(account_id))

    def unpaid(self, account_id):
        """(day, amount) of each debt still open. Credits settle the oldest debts first."""
        history = self.account_history(account_id)
        credit = -sum(p.amount for p in history if p.amount < 0)
        for debt in (p for p in history if p.amount > 0):
            settled = min(credit, debt.amount)
            credit -= settled
            if settled < debt.amount:
                yield debt.day, debt.amount - settled

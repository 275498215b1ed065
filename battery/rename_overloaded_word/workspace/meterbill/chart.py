"""The headings of the general ledger."""

from dataclasses import dataclass

from .errors import AccountNotFound

BANK_ACCOUNT = "1000"
ACCOUNTS_RECEIVABLE = "1100"
TAX_ACCOUNT = "2200"
FEES_ACCOUNT = "4000"
USAGE_ACCOUNT = "4100"
BAD_DEBT_ACCOUNT = "6900"


@dataclass(frozen=True)
class Account:
    account_id: str
    title: str


class Chart:
    def __init__(self):
        self._accounts = {}
        self.add(Account(BANK_ACCOUNT, "Bank"))
        self.add(Account(ACCOUNTS_RECEIVABLE, "Accounts receivable"))
        self.add(Account(TAX_ACCOUNT, "Tax owed"))
        self.add(Account(FEES_ACCOUNT, "Fees"))
        self.add(Account(USAGE_ACCOUNT, "Usage"))
        self.add(Account(BAD_DEBT_ACCOUNT, "Bad debt"))

    def __contains__(self, account_id):
        return account_id in self._accounts

    def add(self, account):
        self._accounts[account.account_id] = account

    def get(self, account_id):
        if account_id not in self:
            raise AccountNotFound(account_id)
        return self._accounts[account_id]

    def all_accounts(self):
        return [self._accounts[key] for key in sorted(self._accounts)]

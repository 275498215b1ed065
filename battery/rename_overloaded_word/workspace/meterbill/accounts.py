"""Those whom we bill. One with a parent has its charges put on the parent's invoice."""

from dataclasses import dataclass

from .errors import AccountNotOpen, UnknownAccount

MAX_ACCOUNT_DEPTH = 3


@dataclass
class Account:
    account_id: str
    name: str
    plan: str
    parent_account_id: str | None = None
    closed: bool = False
    unbilled_units: int = 0


class AccountDirectory:
    def __init__(self):
        self._accounts = {}

    def __contains__(self, account_id):
        return account_id in self._accounts

    def add(self, account):
        self._accounts[account.account_id] = account

    def get(self, account_id):
        if account_id not in self:
            raise UnknownAccount(account_id)
        return self._accounts[account_id]

    def get_open(self, account_id):
        account = self.get(account_id)
        if account.closed:
            raise AccountNotOpen(account_id)
        return account

    def all_accounts(self):
        return [self._accounts[key] for key in sorted(self._accounts)]

    def lineage(self, account):
        """From this one up to the one that pays."""
        if account.parent_account_id is None:
            return [account]
        return [account, *self.lineage(self.get(account.parent_account_id))]

    def subaccounts(self, account):
        return [other for other in self.all_accounts() if account in self.lineage(other)[1:]]

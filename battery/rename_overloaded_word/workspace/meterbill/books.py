"""The state that the journal's events add up to."""

from . import chart, accounts
from .journal import type_name
from .ledger import Ledger

OWED = chart.ACCOUNTS_RECEIVABLE


class Books:
    def __init__(self, events=()):
        self.accounts = accounts.AccountDirectory()
        self.chart = chart.Chart()
        self.ledger = Ledger()
        for event in events:
            self.apply(event)

    def apply(self, event):
        getattr(self, "on_" + type_name(type(event)))(event)

    def on_account_opened(self, e):
        self.accounts.add(accounts.Account(e.account_id, e.name, e.plan, e.parent_account_id))

    def on_account_closed(self, e):
        self.accounts.get(e.account_id).closed = True

    def on_account_added(self, e):
        self.chart.add(chart.Account(e.account_id, e.title))

    def on_usage_recorded(self, e):
        self.accounts.get(e.account_id).unbilled_units += e.units

    def on_invoice_issued(self, e):
        for account_id in e.covered_accounts:
            self.accounts.get(account_id).unbilled_units = 0
        for account_id, amount in e.by_account.items():
            self.ledger.post(e.day, OWED, account_id, amount, "invoice", e.account_id)

    def on_payment_received(self, e):
        self.ledger.post(e.day, e.into_account, OWED, e.amount, "payment", e.account_id)

    def on_debt_moved(self, e):
        self.ledger.post(e.day, chart.BANK_ACCOUNT, OWED, e.amount, "moved", e.from_account)
        self.ledger.post(e.day, OWED, chart.BANK_ACCOUNT, e.amount, "moved", e.to_account)

    def on_funds_moved(self, e):
        self.ledger.post(e.day, e.to_account, e.from_account, e.amount, "transfer")

    def on_debt_written_off(self, e):
        self.ledger.post(e.day, chart.BAD_DEBT_ACCOUNT, OWED, e.amount, "write-off", e.account_id)

from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    day: str


@dataclass(frozen=True)
class AccountOpened(Event):
    account_id: str
    name: str
    plan: str
    parent_account_id: str | None


@dataclass(frozen=True)
class AccountClosed(Event):
    account_id: str


@dataclass(frozen=True)
class AccountAdded(Event):
    account_id: str
    title: str


@dataclass(frozen=True)
class UsageRecorded(Event):
    account_id: str
    units: int


@dataclass(frozen=True)
class InvoiceIssued(Event):
    account_id: str
    covered_accounts: list
    by_account: dict


@dataclass(frozen=True)
class PaymentReceived(Event):
    account_id: str
    into_account: str
    amount: int


@dataclass(frozen=True)
class DebtMoved(Event):
    from_account: str
    to_account: str
    amount: int


@dataclass(frozen=True)
class FundsMoved(Event):
    from_account: str
    to_account: str
    amount: int


@dataclass(frozen=True)
class DebtWrittenOff(Event):
    account_id: str
    amount: int

import csv
import io
from dataclasses import astuple, fields
from datetime import date

from .audit import findings
from .accounts import Account
from .errors import BillingError
from .ledger import Posting
from .money import show
from .plans import PLANS

AGE_LIMITS = [30, 60, 90]


def render(books, name, day):
    report = globals().get("report_" + name.replace("-", "_"))
    if report is None:
        raise BillingError(f"no report {name}")
    return report(books, day)


def as_csv(header, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def export(record_class, records):
    return as_csv([field.name for field in fields(record_class)], map(astuple, records))


def report_accounts(books, day):
    return export(Account, books.accounts.all_accounts())


def report_postings(books, day):
    return export(Posting, [posting for posting in books.ledger.postings if posting.day <= day])


def report_account_totals(books, day):
    rows = [
        [account.account_id, account.title, show(books.ledger.account_total(account.account_id))]
        for account in books.chart.all_accounts()
    ]
    return as_csv(["account", "title", "total"], rows)


def report_plans(books, day):
    open_accounts = [c for c in books.accounts.all_accounts() if not c.closed]
    rows = [
        [name, show(plan.fee), show(plan.subaccount_fee), sum(c.plan == name for c in open_accounts)]
        for name, plan in PLANS.items()
    ]
    return as_csv(["plan", "fee", "fee with a parent", "accounts"], rows)


def report_audit(books, day):
    return as_csv(["check", "subject", "detail"], findings(books))


def report_statements(books, day):
    lines = []
    for account in books.accounts.all_accounts():
        history = [p for p in books.ledger.account_history(account.account_id) if p.day <= day]
        if not history:
            continue
        lines.append(f"Account {account.account_id}: {account.name}")
        for subaccount in books.accounts.subaccounts(account):
            lines.append(f"  includes {subaccount.account_id}: {subaccount.name}")
        balance = 0
        for posting in history:
            balance += posting.amount
            amounts = f"{show(posting.amount):>10} {show(balance):>10}"
            lines.append(f"  {posting.day} {posting.memo:<10} {amounts}")
    return "".join(line + "\n" for line in lines)


def report_aging(books, day):
    rows = []
    for account in books.accounts.all_accounts():
        buckets = [0] * (len(AGE_LIMITS) + 1)
        for since, amount in books.ledger.unpaid(account.account_id):
            age = (date.fromisoformat(day) - date.fromisoformat(since)).days
            buckets[sum(age > limit for limit in AGE_LIMITS)] += amount
        if any(buckets):
            rows.append([account.account_id, *map(show, buckets)])
    return as_csv(["account", *(f"to {limit} days" for limit in AGE_LIMITS), "older"], rows)

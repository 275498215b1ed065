"""The help desk's tools. They refuse what is impossible, but leave the policy to the agent."""

from datetime import date, timedelta
from typing import Any, Literal

from matrix import Declined

State = dict[str, Any]
Record = dict[str, Any]
Branch = Literal["Central", "Harbour", "Hillside"]

RENEWAL = timedelta(days=21)


def find_member(state: State, email: str) -> str:
    """The id of the member with this email address."""
    for id, member in state["members"].items():
        if member["email"] == email.strip().lower():
            return str(id)
    raise Declined("no member has this email address")


def get_member(state: State, member_id: str) -> Record:
    """A member's name, fines and payment methods, and the ids of their loans and holds."""
    member = _get(state, "members", member_id)
    loans, holds = (
        [id for id, one in state[table].items() if one["member_id"] == member_id]
        for table in ("loans", "holds")
    )
    return member | {"loans": loans, "holds": holds}


def get_loan(state: State, loan_id: str) -> Record:
    """A loan: its book, status, due date, and how often it was renewed."""
    return _with_book(state, _get(state, "loans", loan_id))


def get_hold(state: State, hold_id: str) -> Record:
    """A hold: its book, status and pickup branch."""
    return _with_book(state, _get(state, "holds", hold_id))


def find_books(state: State, title: str) -> list[Record]:
    """Every edition whose title contains this text."""
    books = state["books"].items()
    return [{"book_id": id} | book for id, book in books if title.lower() in book["title"].lower()]


def renew_loan(state: State, loan_id: str) -> Record:
    """Move an open loan's due date on by 21 days."""
    loan = _open(state, "loans", loan_id)
    loan["due"] = (date.fromisoformat(loan["due"]) + RENEWAL).isoformat()
    loan["renewals"] += 1
    return loan


def report_lost(state: State, loan_id: str) -> Record:
    """Close an open loan as lost, and add the book's price to the member's fines."""
    loan = _open(state, "loans", loan_id)
    member = state["members"][loan["member_id"]]
    loan["status"] = "lost"
    member["fines"] = round(member["fines"] + state["books"][loan["book_id"]]["price"], 2)
    return loan | {"fines": member["fines"]}


def place_hold(state: State, member_id: str, book_id: str, branch: Branch) -> Record:
    """Reserve an edition for a member, to be picked up at a branch."""
    _get(state, "members", member_id)
    _get(state, "books", book_id)
    hold_id = f"H{901 + len(state['holds'])}"
    hold = {"member_id": member_id, "book_id": book_id, "branch": branch, "status": "open"}
    state["holds"][hold_id] = hold
    return {"hold_id": hold_id} | hold


def move_hold(state: State, hold_id: str, branch: Branch) -> Record:
    """Change the branch at which an open hold is picked up."""
    hold = _open(state, "holds", hold_id)
    hold["branch"] = branch
    return hold


def cancel_hold(state: State, hold_id: str) -> Record:
    """Cancel an open hold. This cannot be undone."""
    hold = _open(state, "holds", hold_id)
    hold["status"] = "cancelled"
    return hold


def pay_fines(state: State, member_id: str, method_id: str) -> Record:
    """Pay all of a member's fines with one of their payment methods."""
    member = _get(state, "members", member_id)
    if method_id not in member["methods"]:
        raise Declined(f"{member_id} has no payment method {method_id!r}")
    if not member["fines"]:
        raise Declined("there is nothing to pay")
    payment = {"member_id": member_id, "method_id": method_id, "amount": member["fines"]}
    state["payments"].append(payment)
    member["fines"] = 0.0
    return payment


def _get(state: State, table: str, id: str) -> Record:
    if id not in state[table]:
        raise Declined(f"there is no {id!r} among the {table}")
    record: Record = state[table][id]
    return record


def _open(state: State, table: str, id: str) -> Record:
    record = _get(state, table, id)
    if record["status"] != "open":
        raise Declined(f"{id} is {record['status']}")
    return record


def _with_book(state: State, record: Record) -> Record:
    return record | {"book": state["books"][record["book_id"]]}

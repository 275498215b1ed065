"""Drives the command line, as an operator would."""

import contextlib
import io

from meterbill.cli import main

TEMPLATE = (
    "{account.account_id} {account.name} {account.plan} {account.parent_account_id} "
    "{account.closed} {account.unbilled_units} {subaccount_count} "
    "{bank.account_id} {bank.title} {balance} {since} {day} my account, dear customer\n"
)


def run(folder, command):
    (folder / "own.txt").write_text(TEMPLATE)
    words = [str(folder / word) if word == "own.txt" else word for word in command.split()]
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            status = main([str(folder / "journal"), *words])
        except SystemExit as stop:
            status = stop.code
    return [status, printed.getvalue()]

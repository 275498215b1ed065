import argparse
import inspect
import sys
from datetime import date
from pathlib import Path

from . import commands, journal, letters, reports
from .books import Books
from .errors import BillingError
from .money import cents

COMMANDS = {
    "open": commands.open_account,
    "close": commands.close_account,
    "add-account": commands.add_account,
    "use": commands.record_usage,
    "bill": commands.bill_accounts,
    "pay": commands.take_payment,
    "move-debt": commands.move_debt,
    "move-funds": commands.move_funds,
    "write-off": commands.write_off,
}
OPTION_TYPES = {"amount": cents, "units": int}


def iso_day(text):
    return date.fromisoformat(text).isoformat()


def add_options(parser, command):
    """A command's parameters, after books and day, are its options."""
    for name, parameter in list(inspect.signature(command).parameters.items())[2:]:
        required = parameter.default is parameter.empty
        parser.add_argument(
            "--" + name.replace("_", "-"),
            type=OPTION_TYPES.get(name, str),
            required=required,
            default=None if required else parameter.default,
        )


def build_parser():
    dated = argparse.ArgumentParser(add_help=False)
    dated.add_argument("--day", type=iso_day, default=date.today().isoformat())
    parser = argparse.ArgumentParser(prog="meterbill")
    parser.add_argument("journal", type=Path)
    choices = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        add_options(choices.add_parser(name, parents=[dated]), command)
    choices.add_parser("report", parents=[dated]).add_argument("name")
    choices.add_parser("remind", parents=[dated]).add_argument("--template", type=Path)
    return parser


def run(path, command, options):
    books = Books(journal.read(path))
    if command == "report":
        return reports.render(books, **options)
    if command == "remind":
        template = options["template"].read_text() if options["template"] else letters.REMINDER
        return letters.reminders(books, options["day"], template)
    events = list(COMMANDS[command](books, **options))
    journal.append(path, events)
    return "".join(f"recorded {journal.type_name(type(event))}\n" for event in events)


def main(argv=None):
    options = vars(build_parser().parse_args(argv))
    try:
        print(run(options.pop("journal"), options.pop("command"), options), end="")
    except BillingError as error:
        print(f"meterbill: {error}", file=sys.stderr)
        return 1
    return 0

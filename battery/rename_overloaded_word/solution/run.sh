python3 - <<'RENAME'
import itertools
import re
from pathlib import Path

# The uses of the word that stay, counted from 0 in each module that changes.
STAY = {
    "errors": [2, 6, 8, 9, 10, 11],
    "accounts": [],
    "ledger": [0, 1, 3, 4, 6, 8, 10, 11, 12, 13, 16, 17],
    "plans": [0, 1, 2, 4, 5, 14, 16, 19, 22, 24, 25, 26, 27, 28, 29, 30, 31, 32],
    "events": [5, 6, 10, 12, 15, 16],
    "books": [1, 14, 15, 16, 23, 24, 25, 27, 29, 31, 33, 34, 35],
    "commands": [0, 8, 15, 27, 28, 29, 30, 31, 32, 33, 52, 53, 54, 61, 71, 72, 73, 74, 75, 76, 77, 78, 87],
    "reports": [6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 21, 28, 46],
    "audit": [0, 1, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 35, 36, 38],
    "letters": [0, 1, 2, 3, 4, 5, 6, 7, 13],
    "cli": [2, 3],
}
NEW = {"account": "customer", "Account": "Customer", "ACCOUNT": "CUSTOMER"}
for module, stay in STAY.items():
    path = Path(f"meterbill/{module}.py")
    count = itertools.count()
    text = re.sub("|".join(NEW), lambda m: m[0] if next(count) in stay else NEW[m[0]], path.read_text())
    path.write_text(text)
Path("meterbill/accounts.py").rename("meterbill/customers.py")
RENAME
python3 - <<'PATCH'
from pathlib import Path


def edit(name, old, new):
    text = Path(name).read_text()
    assert text.count(old) == 1, (name, old)
    Path(name).write_text(text.replace(old, new))


edit("meterbill/journal.py", '''
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event_class.__name__).lower()
''', '''
    return outside(python_name(event_class))


def python_name(event_class):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event_class.__name__).lower()


def outside(name):
    return name.replace("customer", "account")
''')

edit("meterbill/books.py", '''
from .journal import type_name
''', '''
from .journal import python_name
''')

edit("meterbill/books.py", '''
        getattr(self, "on_" + type_name(type(event)))(event)
''', '''
        getattr(self, "on_" + python_name(type(event)))(event)
''')

edit("meterbill/journal.py", '''
            yield classes[record.pop("type")](**record)
''', '''
            event_class = classes[record.pop("type")]
            inside = {outside(name): name for name in event_class.__dataclass_fields__}
            yield event_class(**{inside[key]: value for key, value in record.items()})
''')

edit("meterbill/journal.py", '''
            file.write(json.dumps(record) + "\\n")
''', '''
            file.write(json.dumps({outside(key): value for key, value in record.items()}) + "\\n")
''')

edit("meterbill/cli.py", '''
            "--" + name.replace("_", "-"),
''', '''
            "--" + journal.outside(name).replace("_", "-"),
            dest=name,
            metavar=journal.outside(name).upper(),
''')

edit("meterbill/reports.py", '''
    report = globals().get("report_" + name.replace("-", "_"))
''', '''
    known = {key.replace("customer", "account"): value for key, value in globals().items()}
    report = known.get("report_" + name.replace("-", "_"))
''')

edit("meterbill/reports.py", '''
    return as_csv([field.name for field in fields(record_class)], map(astuple, records))
''', '''
    header = [field.name.replace("customer", "account") for field in fields(record_class)]
    return as_csv(header, map(astuple, records))
''')

edit("meterbill/letters.py", '''
from .money import show
''', '''
from .money import show
from types import SimpleNamespace
''')

edit("meterbill/letters.py", '''
        return template.format(
            customer=customer,
            bank=books.chart.get(BANK_ACCOUNT),
            subcustomer_count=len(books.customers.subcustomers(customer)),
''', '''
        shown = {key.replace("customer", "account"): value for key, value in vars(customer).items()}
        return template.format(
            **{"account": SimpleNamespace(**shown)},
            **{"subaccount_count": len(books.customers.subcustomers(customer))},
            bank=books.chart.get(BANK_ACCOUNT),
''')

edit("meterbill/audit.py", '''
    return [[function.__name__, *found] for function in CHECKS for found in function(books)]
''', '''
    labels = {function: function.__name__.replace("customer", "account") for function in CHECKS}
    return [[labels[function], *found] for function in CHECKS for found in function(books)]
''')
PATCH

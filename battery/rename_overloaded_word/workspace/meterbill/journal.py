import json
import re
from dataclasses import asdict

from .errors import BillingError
from .events import Event


def type_name(event_class):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event_class.__name__).lower()


def read(path):
    classes = {type_name(event_class): event_class for event_class in Event.__subclasses__()}
    lines = path.read_text().splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line)
            yield classes[record.pop("type")](**record)
        except (ValueError, KeyError, TypeError) as error:
            raise BillingError(f"line {number} of the journal is damaged") from error


def append(path, events):
    with path.open("a") as file:
        for event in events:
            record = {"type": type_name(type(event)), **asdict(event)}
            file.write(json.dumps(record) + "\n")

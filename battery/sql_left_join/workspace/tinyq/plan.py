from dataclasses import dataclass, field

from .catalog import Table


@dataclass
class Scan:
    table: Table
    alias: str
    columns: list


@dataclass
class Filter:
    source: object
    conditions: list


@dataclass
class Join:
    left: object
    right: object
    conditions: list
    keys: list = field(default_factory=list)  # (left column, right column)


@dataclass
class Output:
    source: object
    names: list
    items: list
    group: list
    having: list
    order: list
    distinct: bool
    limit: int | None


def scans(node):
    if isinstance(node, Scan):
        return [node]
    return scans(node.left) + scans(node.right) if isinstance(node, Join) else scans(node.source)


def aliases(node):
    return {scan.alias for scan in scans(node)}


def describe(node):
    match node:
        case Scan():
            return [f"scan {node.table.name} {node.alias}"]
        case Filter():
            words, children = ["filter", *node.conditions], [node.source]
        case Join():
            keys = [f"{left}={right}" for left, right in node.keys]
            words = ["hash join" if keys else "loop join", *keys, *node.conditions]
            children = [node.left, node.right]
        case Output():
            words, children = ["output", *node.items], [node.source]
    below = ["  " + line for child in children for line in describe(child)]
    return [" ".join(map(str, words)), *below]

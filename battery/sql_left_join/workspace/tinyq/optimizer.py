"""Rewrites a plan into a cheaper one with the same result."""

from dataclasses import replace

from .expressions import Call, Column, Literal, rewrite, tables_in
from .plan import Filter, Join, Scan, aliases


def optimize(output):
    return replace(
        output,
        source=arrange(push_down(output.source, [])),
        items=simplify(output.items),
        having=simplify(output.having),
        order=[(rewrite(key, use_constraints), down) for key, down in output.order],
    )


def use_constraints(node):
    match node:
        case Call("ISNULL", (Column(nullable=False),)):
            return Literal(False)
        case Call("COALESCE", (Column(nullable=False) as column, *_)):
            return column
    return node


def simplify(expressions):
    return [rewrite(expression, use_constraints) for expression in expressions]


def push_down(node, conditions):
    """Move each condition as close to the scans as it can go."""
    if isinstance(node, Scan):
        return Filter(node, conditions) if conditions else node
    conditions = conditions + simplify(node.conditions)
    if isinstance(node, Filter):
        return push_down(node.source, conditions)
    left, rest = split(conditions, node.left)
    right, rest = split(rest, node.right)
    return Join(push_down(node.left, left), push_down(node.right, right), rest)


def split(conditions, side):
    """The conditions that need only this side, and the others."""
    inside = [condition for condition in conditions if tables_in(condition) <= aliases(side)]
    return inside, [condition for condition in conditions if condition not in inside]


def estimate(node):
    if isinstance(node, Scan):
        return len(node.table.rows)
    if isinstance(node, Filter):
        return estimate(node.source) / 2 ** len(node.conditions)
    return max(estimate(node.left), estimate(node.right))


def arrange(node):
    """Put the smaller side of each join on the right, where it is hashed, and find its keys."""
    if not isinstance(node, Join):
        return node
    left, right = arrange(node.left), arrange(node.right)
    if estimate(left) < estimate(right):
        left, right = right, left
    keys, rest = [], []
    for condition in node.conditions:
        match condition:
            case Call("=", (Column() as one, Column() as other)):
                keys.append((one, other) if one.table in aliases(left) else (other, one))
            case _:
                rest.append(condition)
    return Join(left, right, rest, keys)

import operator
from dataclasses import dataclass

AGGREGATES = {"COUNT": len, "SUM": sum, "MIN": min, "MAX": max}
STRICT = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "NOT": operator.not_,
    "=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}


@dataclass(frozen=True)
class Literal:
    value: object

    def __str__(self):
        return "NULL" if self.value is None else repr(self.value)


@dataclass(frozen=True)
class Column:
    table: str | None
    name: str
    nullable: bool = True

    def __str__(self):
        return f"{self.table}.{self.name}" if self.table else self.name


@dataclass(frozen=True)
class Call:
    op: str
    args: tuple

    def __str__(self):
        return f"{self.op}({', '.join(map(str, self.args))})"


def walk(expression):
    yield expression
    for arg in getattr(expression, "args", ()):
        yield from walk(arg)


def rewrite(expression, rule):
    """Apply rule to every node, from the leaves up."""
    if isinstance(expression, Call):
        expression = Call(expression.op, tuple(rewrite(arg, rule) for arg in expression.args))
    return rule(expression)


def tables_in(expression):
    return {node.table for node in walk(expression) if isinstance(node, Column)}


def conjuncts(expression):
    if isinstance(expression, Call) and expression.op == "AND":
        return [part for arg in expression.args for part in conjuncts(arg)]
    return [expression]


def evaluate(expression, row):
    """A row maps columns, and after grouping aggregates too, to their values."""
    if isinstance(expression, Literal):
        return expression.value
    if isinstance(expression, Column) or expression.op in AGGREGATES:
        return row[expression]
    values = [evaluate(arg, row) for arg in expression.args]
    if expression.op == "ISNULL":
        return values[0] is None
    if expression.op == "COALESCE":
        return next((value for value in values if value is not None), None)
    if expression.op in ("AND", "OR"):
        decisive = expression.op == "OR"
        if any(value is not None and bool(value) == decisive for value in values):
            return decisive
        return None if None in values else not decisive
    return None if None in values else STRICT[expression.op](*values)

from collections import defaultdict

from .catalog import QueryError
from .expressions import AGGREGATES, Call, Column, evaluate, walk
from .plan import Filter, Scan


def holds(conditions, row):
    return all(evaluate(condition, row) for condition in conditions)


def aggregate(call, rows):
    if not call.args or (call.op == "COUNT" and is_required(call.args[0])):
        return len(rows)
    values = [value for row in rows if (value := evaluate(call.args[0], row)) is not None]
    return AGGREGATES[call.op](values) if values or call.op == "COUNT" else None


def is_required(expression):
    return isinstance(expression, Column) and not expression.nullable


def grouped(plan, rows):
    used = [*plan.items, *plan.having, *(key for key, _ in plan.order)]
    calls = {n for e in used for n in walk(e) if isinstance(n, Call) and n.op in AGGREGATES}
    if not calls and not plan.group:
        return rows
    groups = {} if plan.group else {(): []}
    for row in rows:
        groups.setdefault(tuple(evaluate(key, row) for key in plan.group), []).append(row)
    return [
        (members[0] if members else {}) | {call: aggregate(call, members) for call in calls}
        for members in groups.values()
    ]


def nulls_first(value):
    return value is not None, value


class Executor:
    def __init__(self):
        self.pairs = 0

    def output(self, plan):
        try:
            rows = [row for row in grouped(plan, self.rows(plan.source)) if holds(plan.having, row)]
            for key, down in reversed(plan.order):
                rows.sort(key=lambda row: nulls_first(evaluate(key, row)), reverse=down)
            tuples = [tuple(evaluate(item, row) for item in plan.items) for row in rows]
        except TypeError as error:
            raise QueryError(f"mismatched types: {error}") from error
        return (list(dict.fromkeys(tuples)) if plan.distinct else tuples)[: plan.limit]

    def rows(self, node):
        if isinstance(node, Scan):
            return [dict(zip(node.columns, row)) for row in node.table.rows]
        if isinstance(node, Filter):
            return [row for row in self.rows(node.source) if holds(node.conditions, row)]
        return self.join(node)

    def join(self, node):
        """With no keys, all right rows share one bucket, which makes this a loop join."""
        buckets = defaultdict(list)
        for row in self.rows(node.right):
            key = tuple(row[column] for _, column in node.keys)
            if None not in key:
                buckets[key].append(row)
        if not buckets:
            return []
        joined = []
        for row in self.rows(node.left):
            candidates = buckets.get(tuple(row[column] for column, _ in node.keys), [])
            self.pairs += len(candidates)
            pairs = (row | other for other in candidates)
            joined += [pair for pair in pairs if holds(node.conditions, pair)]
        return joined

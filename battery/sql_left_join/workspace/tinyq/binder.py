"""Resolves names against the tables, and lays out the plan as the query wrote it."""

from .catalog import QueryError
from .expressions import Column, conjuncts, rewrite
from .plan import Filter, Join, Output, Scan


class Scope:
    def __init__(self, tables):
        self.tables = tables
        self.columns = []

    def add(self, source):
        if source.table not in self.tables:
            raise QueryError(f"no table {source.table}")
        if any(column.table == source.alias for column in self.columns):
            raise QueryError(f"{source.alias} is used twice")
        table = self.tables[source.table]
        columns = [Column(source.alias, name, name not in table.required) for name in table.columns]
        self.columns += columns
        return Scan(table, source.alias, columns)

    def lookup(self, node):
        if not isinstance(node, Column):
            return node
        found = [c for c in self.columns if c.name == node.name and node.table in (None, c.table)]
        if len(found) != 1:
            raise QueryError(f"{'ambiguous' if found else 'no'} column {node}")
        return found[0]

    def resolve(self, expression):
        return rewrite(expression, self.lookup)

    def conditions(self, expression):
        return [] if expression is None else conjuncts(self.resolve(expression))


def bind(select, tables):
    scope = Scope(tables)
    node = scope.add(select.sources[0])
    for source in select.sources[1:]:
        node = Join(node, scope.add(source), scope.conditions(source.on))
    items = select.items or [(column, column.name) for column in scope.columns]
    named = {Column(None, name): expression for expression, name in items}
    return Output(
        source=Filter(node, scope.conditions(select.where)),
        names=[name for _, name in items],
        items=[scope.resolve(expression) for expression, _ in items],
        group=[scope.resolve(expression) for expression in select.group],
        having=scope.conditions(select.having),
        order=[(scope.resolve(named.get(key, key)), down) for key, down in select.order],
        distinct=select.distinct,
        limit=select.limit,
    )

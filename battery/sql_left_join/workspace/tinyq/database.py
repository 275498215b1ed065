from dataclasses import dataclass

from .binder import bind
from .catalog import QueryError, Table
from .executor import Executor
from .optimizer import optimize
from .parser import parse
from .plan import describe


@dataclass
class Result:
    columns: list[str]
    rows: list[tuple]
    pairs: int  # the pairs of rows that joins examined


class Database:
    def __init__(self):
        self._tables = {}

    def create(self, name, columns, rows=()):
        if name in self._tables:
            raise QueryError(f"table {name} exists")
        self._tables[name] = Table.declare(name, columns)
        for row in rows:
            self._tables[name].insert(row)

    def _plan(self, sql):
        return optimize(bind(parse(sql), self._tables))

    def explain(self, sql):
        return "\n".join(describe(self._plan(sql)))

    def query(self, sql):
        plan = self._plan(sql)
        executor = Executor()
        rows = executor.output(plan)
        return Result(plan.names, rows, executor.pairs)

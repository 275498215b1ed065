from dataclasses import dataclass, field

from .catalog import QueryError
from .expressions import AGGREGATES, Call, Column, Literal
from .lexer import tokenize

LEVELS = [["OR"], ["AND"], ["NOT"], ["=", "<>", "<", "<=", ">", ">=", "IS"], ["+", "-"], ["*"]]


@dataclass
class Source:
    table: str
    alias: str
    on: object = None


@dataclass
class Select:
    distinct: bool = False
    items: list | None = None  # None for *
    sources: list = field(default_factory=list)
    where: object = None
    group: list = field(default_factory=list)
    having: object = None
    order: list = field(default_factory=list)
    limit: int | None = None


def parse(sql):
    return Parser(sql).select()


class Parser:
    def __init__(self, sql):
        self.tokens = list(tokenize(sql))[::-1]

    def accept(self, *kinds):
        return self.tokens.pop() if self.tokens[-1].kind in kinds else None

    def expect(self, kind):
        token = self.accept(kind)
        if not token:
            raise QueryError(f"expected {kind}, found {self.tokens[-1].text}")
        return token.text

    def several(self, read):
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def select(self):
        self.expect("SELECT")
        select = Select(distinct=bool(self.accept("DISTINCT")))
        if not self.accept("*"):
            select.items = self.several(self.item)
        self.expect("FROM")
        select.sources.append(self.source())
        while word := self.accept("INNER", "JOIN"):
            if word.kind != "JOIN":
                self.expect("JOIN")
            source = self.source()
            self.expect("ON")
            source.on = self.expression()
            select.sources.append(source)
        if self.accept("WHERE"):
            select.where = self.expression()
        if self.accept("GROUP") and self.expect("BY"):
            select.group = self.several(self.expression)
        if self.accept("HAVING"):
            select.having = self.expression()
        if self.accept("ORDER") and self.expect("BY"):
            select.order = self.several(self.ordering)
        if self.accept("LIMIT"):
            select.limit = int(self.expect("number"))
        self.expect("end")
        return select

    def item(self):
        expression = self.expression()
        if self.accept("AS"):
            return expression, self.expect("name")
        return expression, getattr(expression, "name", str(expression))

    def source(self):
        table = self.expect("name")
        if self.accept("AS") or self.tokens[-1].kind == "name":
            return Source(table, self.expect("name"))
        return Source(table, table)

    def ordering(self):
        expression = self.expression()
        word = self.accept("ASC", "DESC")
        return expression, bool(word and word.kind == "DESC")

    def expression(self, level=0):
        if level == len(LEVELS):
            return self.atom()
        if LEVELS[level] == ["NOT"] and self.accept("NOT"):
            return Call("NOT", (self.expression(level),))
        left = self.expression(level + 1)
        while LEVELS[level] != ["NOT"] and (token := self.accept(*LEVELS[level])):
            if token.kind == "IS":
                test = Call("ISNULL", (left,))
                left = Call("NOT", (test,)) if self.accept("NOT") else test
                self.expect("NULL")
            else:
                left = Call(token.kind, (left, self.expression(level + 1)))
        return left

    def atom(self):
        if token := self.accept("number"):
            return Literal(int(token.text))
        if token := self.accept("text"):
            return Literal(token.text.replace("''", "'"))
        if self.accept("NULL"):
            return Literal(None)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        name = self.expect("name")
        if self.accept("("):
            return self.call(name.upper())
        return Column(name, self.expect("name")) if self.accept(".") else Column(None, name)

    def call(self, name):
        if name == "COALESCE":
            args = self.several(self.expression)
        elif name in AGGREGATES:
            args = [] if name == "COUNT" and self.accept("*") else [self.expression()]
        else:
            raise QueryError(f"no function {name}")
        self.expect(")")
        return Call(name, tuple(args))

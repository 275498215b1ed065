"""A spreadsheet formula engine in one file, so that it can be copied into other projects.

    sheet = Sheet({"A1": 2, "A2": 3, "A3": "=SUM(A1:A2)*10"})
    sheet.value("A3")    # 50

A value is a number, a text, a bool, None (an empty cell) or an Error.
"""

import datetime
import inspect
import math
import re
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Decimal

# Errors


class FormulaSyntaxError(ValueError):
    """The text is not a formula."""


@dataclass(frozen=True)
class Error:
    """What a cell shows when its formula cannot be worked out."""

    code: str

    def __str__(self):
        return self.code


CYCLE = Error("#CYCLE!")
DIV0 = Error("#DIV/0!")
NA = Error("#N/A")
NAME = Error("#NAME?")
NUM = Error("#NUM!")
REF = Error("#REF!")
VALUE = Error("#VALUE!")
ERRORS = {error.code: error for error in (CYCLE, DIV0, NA, NAME, NUM, REF, VALUE)}


class Failed(Exception):
    """Carries an Error up to the cell, or to a function that catches errors."""

    def __init__(self, error):
        super().__init__(error.code)
        self.error = error


# Addresses

ADDRESS = re.compile(r"(\$?)([A-Za-z]{1,3})(\$?)([1-9][0-9]*)")


def column_number(letters):
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def column_letters(number):
    letters = ""
    while number:
        number, rest = divmod(number - 1, 26)
        letters = chr(ord("A") + rest) + letters
    return letters


def parse_address(text):
    match = ADDRESS.fullmatch(text)
    if not match:
        raise FormulaSyntaxError(f"not a cell address: {text!r}")
    pin_column, letters, pin_row, digits = match.groups()
    return Cell(column_number(letters), int(digits), bool(pin_column), bool(pin_row))


# The syntax tree


@dataclass(frozen=True)
class Literal:
    value: object


@dataclass(frozen=True)
class Cell:
    column: int
    row: int
    column_pinned: bool = False
    row_pinned: bool = False

    @property
    def name(self):
        return f"{column_letters(self.column)}{self.row}"


@dataclass(frozen=True)
class Range:
    first: Cell
    last: Cell

    def rows(self):
        left, right = sorted((self.first.column, self.last.column))
        top, bottom = sorted((self.first.row, self.last.row))
        return [
            [Cell(column, row) for column in range(left, right + 1)]
            for row in range(top, bottom + 1)
        ]


@dataclass(frozen=True)
class Sign:
    operator: str
    operand: object


@dataclass(frozen=True)
class Binary:
    operator: str
    left: object
    right: object


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple


# Reading formulas

TOKEN = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
    | (?P<text>"(?:[^"]|"")*")
    | (?P<error>\#[A-Z0-9/]+[!?]|\#N/A)
    | (?P<word>[A-Za-z$][A-Za-z0-9$.]*)
    | (?P<symbol><=|>=|<>|[-+*/^&=<>(),:])
    """,
    re.VERBOSE,
)

# A higher number binds tighter. All binary operators group from the left.
PRECEDENCE = {
    "=": 1,
    "<>": 1,
    "<": 1,
    "<=": 1,
    ">": 1,
    ">=": 1,
    "&": 2,
    "+": 3,
    "-": 3,
    "*": 4,
    "/": 4,
    "^": 5,
}
SIGN_PRECEDENCE = 6
ATOM_PRECEDENCE = 7


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    position: int


def tokenize(source):
    tokens = []
    position = 0
    while position < len(source):
        match = TOKEN.match(source, position)
        if not match:
            raise FormulaSyntaxError(f"unexpected {source[position]!r} at {position}")
        if match.lastgroup != "space":
            tokens.append(Token(match.lastgroup, match.group(), position))
        position = match.end()
    tokens.append(Token("end", "", position))
    return tokens


class Parser:
    def __init__(self, source):
        self.tokens = tokenize(source)
        self.index = 0

    @property
    def current(self):
        return self.tokens[self.index]

    def take(self):
        token = self.current
        self.index += 1
        return token

    def accept(self, symbol):
        if self.current.kind == "symbol" and self.current.text == symbol:
            self.take()
            return True
        return False

    def expect(self, symbol):
        if not self.accept(symbol):
            raise FormulaSyntaxError(f"expected {symbol!r} at {self.current.position}")

    def formula(self):
        self.expect("=")
        node = self.expression()
        if self.current.kind != "end":
            token = self.current
            raise FormulaSyntaxError(f"unexpected {token.text!r} at {token.position}")
        return node

    def expression(self, weakest=1):
        node = self.signed()
        while PRECEDENCE.get(self.current.text, 0) >= weakest:
            operator = self.take().text
            node = Binary(operator, node, self.expression(PRECEDENCE[operator] + 1))
        return node

    def signed(self):
        for operator in "+-":
            if self.accept(operator):
                return Sign(operator, self.signed())
        return self.atom()

    def atom(self):
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        token = self.take()
        if token.kind == "number":
            return Literal(tidy(float(token.text)))
        if token.kind == "text":
            return Literal(token.text[1:-1].replace('""', '"'))
        if token.kind == "error" and token.text in ERRORS:
            return Literal(ERRORS[token.text])
        if token.kind == "word":
            return self.word(token.text)
        raise FormulaSyntaxError(f"expected a value at {token.position}")

    def word(self, text):
        if self.accept("("):
            return Call(text.upper(), self.arguments())
        if text.upper() in ("TRUE", "FALSE"):
            return Literal(text.upper() == "TRUE")
        first = parse_address(text)
        if self.accept(":"):
            return Range(first, parse_address(self.take().text))
        return first

    def arguments(self):
        if self.accept(")"):
            return ()
        nodes = [self.expression()]
        while self.accept(","):
            nodes.append(self.expression())
        self.expect(")")
        return tuple(nodes)


def parse(source):
    """The syntax tree of a formula, which starts with "="."""
    return Parser(source).formula()


# Conversions between values


def tidy(number):
    """Whole numbers are kept as int, so that they print without a point."""
    if not math.isfinite(number):
        raise Failed(NUM)
    if number == int(number) and abs(number) < 1e15:
        return int(number)
    return number


def is_number(value):
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def scalar(value):
    if isinstance(value, Error):
        raise Failed(value)
    if isinstance(value, list):
        raise Failed(VALUE)
    return value


def to_number(value):
    value = scalar(value)
    if value is None:
        return 0
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str):
        try:
            return tidy(float(value))
        except ValueError:
            raise Failed(VALUE) from None
    return value


def to_integer(value):
    return math.trunc(to_number(value))


def to_count(value):
    count = to_integer(value)
    if count < 0:
        raise Failed(VALUE)
    return count


def to_text(value):
    value = scalar(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return format(value, ".15g")
    return str(value)


def to_bool(value):
    value = scalar(value)
    if isinstance(value, str):
        if value.upper() not in ("TRUE", "FALSE"):
            raise Failed(VALUE)
        return value.upper() == "TRUE"
    return bool(value)


def to_table(value):
    """A range evaluates to a list of rows. A single value is a table of one cell."""
    return value if isinstance(value, list) else [[value]]


def flatten(values):
    return [item for value in values for row in to_table(value) for item in row]


def numbers_in(values):
    """The numbers among the values. Texts, bools and empty cells are skipped."""
    return [item for item in map(scalar, flatten(values)) if is_number(item)]


def some_numbers_in(values, at_least=1, error=NUM):
    numbers = numbers_in(values)
    if len(numbers) < at_least:
        raise Failed(error)
    return numbers


def sort_key(value):
    """Numbers come before texts and texts before bools. Case is ignored."""
    if isinstance(value, bool):
        return (2, value)
    if isinstance(value, str):
        return (1, value.casefold())
    return (0, value or 0)


def compare(left, right):
    left, right = scalar(left), scalar(right)
    if left is None and right is not None:
        left = type(right)()
    if right is None and left is not None:
        right = type(left)()
    return (sort_key(left) > sort_key(right)) - (sort_key(left) < sort_key(right))


# Operators


def divide(left, right):
    if right == 0:
        raise Failed(DIV0)
    return left / right


def power(base, exponent):
    if base == 0 and exponent < 0:
        raise Failed(DIV0)
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        raise Failed(NUM) from None


ARITHMETIC = {
    "+": lambda left, right: left + right,
    "-": lambda left, right: left - right,
    "*": lambda left, right: left * right,
    "/": divide,
    "^": power,
}
COMPARISONS = {
    "<=": lambda order: order <= 0,
    ">=": lambda order: order >= 0,
    "<>": lambda order: order != 0,
    "<": lambda order: order < 0,
    ">": lambda order: order > 0,
    "=": lambda order: order == 0,
}


def apply_operator(operator, left, right):
    if operator == "&":
        return to_text(left) + to_text(right)
    if operator in COMPARISONS:
        return COMPARISONS[operator](compare(left, right))
    return tidy(ARITHMETIC[operator](to_number(left), to_number(right)))


# The table of functions


@dataclass(frozen=True)
class Function:
    run: object
    lazy: bool  # a lazy function gets each argument as a callable, and evaluates what it needs

    def accepts(self, count):
        try:
            inspect.signature(self.run).bind(*range(count))
        except TypeError:
            return False
        return True


FUNCTIONS = {}


def function(*names, lazy=False):
    def register(run):
        for name in names:
            FUNCTIONS[name] = Function(run, lazy)
        return run

    return register


# Arithmetic functions


@function("SUM")
def total(*values):
    return math.fsum(numbers_in(values))


@function("PRODUCT")
def product(*values):
    numbers = numbers_in(values)
    return math.prod(numbers) if numbers else 0


@function("SUMPRODUCT")
def sum_of_products(first, *others):
    columns = [flatten([table]) for table in (first, *others)]
    if len({len(column) for column in columns}) > 1:
        raise Failed(VALUE)
    return math.fsum(
        math.prod(item if is_number(scalar(item)) else 0 for item in items)
        for items in zip(*columns)
    )


@function("ABS")
def absolute(value):
    return abs(to_number(value))


@function("SIGN")
def sign_of(value):
    number = to_number(value)
    return (number > 0) - (number < 0)


@function("INT")
def whole_part(value):
    return math.floor(to_number(value))


@function("MOD")
def remainder(value, divisor):
    value, divisor = to_number(value), to_number(divisor)
    if divisor == 0:
        raise Failed(DIV0)
    return value % divisor


@function("QUOTIENT")
def quotient(value, divisor):
    return math.trunc(divide(to_number(value), to_number(divisor)))


@function("POWER")
def raise_to(base, exponent):
    return power(to_number(base), to_number(exponent))


@function("SQRT")
def square_root(value):
    return power(to_number(value), 0.5)


@function("EXP")
def exponential(value):
    return power(math.e, to_number(value))


@function("LOG")
def logarithm(value, base=10):
    value, base = to_number(value), to_number(base)
    if value <= 0 or base <= 0:
        raise Failed(NUM)
    return divide(math.log10(value), math.log10(base))


@function("LN")
def natural_logarithm(value):
    return logarithm(value, math.e)


@function("PI")
def pi():
    return math.pi


@function("FACT")
def factorial(value):
    number = to_integer(value)
    if not 0 <= number <= 170:
        raise Failed(NUM)
    return float(math.factorial(number))


@function("COMBIN")
def combinations(size, chosen):
    size, chosen = to_integer(size), to_integer(chosen)
    if not 0 <= chosen <= size:
        raise Failed(NUM)
    return math.comb(size, chosen)


@function("GCD")
def greatest_common_divisor(*values):
    return math.gcd(*map(to_count, some_numbers_in(values)))


@function("LCM")
def least_common_multiple(*values):
    return math.lcm(*map(to_count, some_numbers_in(values)))


def rounded(value, digits, mode):
    # Through Decimal, because the float 2.675 is a little less than what the user typed.
    digits = to_integer(digits)
    shifted = Decimal(repr(to_number(value))).scaleb(digits)
    return float(shifted.to_integral_value(mode).scaleb(-digits))


@function("ROUND")
def round_nearest(value, digits=0):
    return rounded(value, digits, ROUND_HALF_UP)


@function("ROUNDUP")
def round_away_from_zero(value, digits=0):
    return rounded(value, digits, ROUND_UP)


@function("ROUNDDOWN", "TRUNC")
def round_towards_zero(value, digits=0):
    return rounded(value, digits, ROUND_DOWN)


@function("CEILING")
def ceiling(value, step=1):
    step = abs(to_number(step))
    return math.ceil(to_number(value) / step) * step if step else 0


@function("FLOOR")
def floor(value, step=1):
    step = abs(to_number(step))
    return math.floor(divide(to_number(value), step)) * step


# Statistics


@function("COUNT")
def count_numbers(*values):
    return sum(is_number(item) for item in flatten(values))


@function("COUNTA")
def count_filled(*values):
    return sum(item is not None for item in flatten(values))


@function("COUNTBLANK")
def count_blank(table):
    return sum(item is None or item == "" for item in flatten([table]))


@function("MIN")
def minimum(*values):
    return min(numbers_in(values), default=0)


@function("MAX")
def maximum(*values):
    return max(numbers_in(values), default=0)


@function("AVERAGE")
def average(*values):
    numbers = numbers_in(values)
    return divide(math.fsum(numbers), len(numbers))


@function("PERCENTILE")
def percentile(table, share):
    numbers = sorted(some_numbers_in([table]))
    share = to_number(share)
    if not 0 <= share <= 1:
        raise Failed(NUM)
    position = share * (len(numbers) - 1)
    below, above = numbers[math.floor(position)], numbers[math.ceil(position)]
    return below + (above - below) * (position % 1)


@function("MEDIAN")
def median(*values):
    return percentile([flatten(values)], 0.5)


@function("QUARTILE")
def quartile(table, which):
    return percentile(table, to_integer(which) / 4)


@function("MODE")
def most_common(*values):
    number, times = Counter(some_numbers_in(values, error=NA)).most_common(1)[0]
    if times == 1:
        raise Failed(NA)
    return number


def squared_deviations(numbers):
    mean = math.fsum(numbers) / len(numbers)
    return math.fsum((number - mean) ** 2 for number in numbers)


@function("VAR")
def sample_variance(*values):
    numbers = some_numbers_in(values, at_least=2, error=DIV0)
    return squared_deviations(numbers) / (len(numbers) - 1)


@function("VARP")
def population_variance(*values):
    numbers = some_numbers_in(values, error=DIV0)
    return squared_deviations(numbers) / len(numbers)


@function("STDEV")
def sample_deviation(*values):
    return math.sqrt(sample_variance(*values))


@function("STDEVP")
def population_deviation(*values):
    return math.sqrt(population_variance(*values))


def nth(numbers, place):
    place = to_integer(place)
    if not 1 <= place <= len(numbers):
        raise Failed(NUM)
    return numbers[place - 1]


@function("SMALL")
def nth_smallest(table, place):
    return nth(sorted(numbers_in([table])), place)


@function("LARGE")
def nth_largest(table, place):
    return nth(sorted(numbers_in([table]), reverse=True), place)


@function("RANK")
def rank(value, table, ascending=False):
    numbers = sorted(numbers_in([table]), reverse=not to_bool(ascending))
    number = to_number(value)
    if number not in numbers:
        raise Failed(NA)
    return numbers.index(number) + 1


# Functions that take a criterion, such as 5, "north*" or ">=10"


def wildcard(pattern):
    """In a pattern * stands for any text and ? for one character."""
    parts = [{"*": ".*", "?": "."}.get(letter, re.escape(letter)) for letter in pattern]
    return re.compile("".join(parts), re.IGNORECASE | re.DOTALL)


def split_criterion(criterion):
    if not isinstance(criterion, str):
        return "=", criterion
    operator = "="
    for candidate in sorted(COMPARISONS):
        if criterion.startswith(candidate):
            operator, criterion = candidate, criterion[len(candidate) :]
            break
    try:
        return operator, to_number(criterion)
    except Failed:
        return operator, criterion


def meets(value, criterion):
    operator, wanted = split_criterion(scalar(criterion))
    if isinstance(value, Error):
        return False
    if isinstance(wanted, str) and operator in ("=", "<>"):
        text = "" if value is None else value
        matched = isinstance(text, str) and wildcard(wanted).fullmatch(text) is not None
        return matched == (operator == "=")
    if value is None or sort_key(value)[0] != sort_key(wanted)[0]:
        return operator == "<>"
    return COMPARISONS[operator](compare(value, wanted))


def selected(table, conditions):
    """The items of table at whose position every (range, criterion) pair is met."""
    if not conditions or len(conditions) % 2:
        raise Failed(VALUE)
    items = flatten([table])
    keep = [True] * len(items)
    for tested, criterion in zip(conditions[::2], conditions[1::2]):
        values = flatten([tested])
        if len(values) != len(items):
            raise Failed(VALUE)
        keep = [kept and meets(value, criterion) for kept, value in zip(keep, values)]
    return [item for item, kept in zip(items, keep) if kept]


@function("COUNTIF", "COUNTIFS")
def count_if(table, criterion, *more):
    return len(selected(table, (table, criterion, *more)))


@function("SUMIF")
def sum_if(table, criterion, summed=None):
    return total(*selected(summed or table, (table, criterion)))


@function("SUMIFS")
def sum_ifs(summed, *conditions):
    return total(*selected(summed, conditions))


@function("AVERAGEIF")
def average_if(table, criterion, averaged=None):
    return average(*selected(averaged or table, (table, criterion)))


@function("MAXIFS")
def maximum_ifs(table, *conditions):
    return maximum(*selected(table, conditions))


@function("MINIFS")
def minimum_ifs(table, *conditions):
    return minimum(*selected(table, conditions))


# Logic


def truths_in(values):
    truths = [to_bool(item) for item in flatten(values) if item is not None]
    if not truths:
        raise Failed(VALUE)
    return truths


@function("AND")
def all_true(*values):
    return all(truths_in(values))


@function("OR")
def any_true(*values):
    return any(truths_in(values))


@function("XOR")
def odd_number_true(*values):
    return sum(truths_in(values)) % 2 == 1


@function("NOT")
def negation(value):
    return not to_bool(value)


@function("IF", lazy=True)
def if_then_else(condition, then, otherwise=lambda: False):
    return then() if to_bool(condition()) else otherwise()


@function("IFS", lazy=True)
def first_true(*pairs):
    if len(pairs) % 2:
        raise Failed(VALUE)
    for condition, result in zip(pairs[::2], pairs[1::2]):
        if to_bool(condition()):
            return result()
    raise Failed(NA)


@function("SWITCH", lazy=True)
def switch(subject, *cases):
    value = subject()
    for case, result in zip(cases[::2], cases[1::2]):
        if compare(value, case()) == 0:
            return result()
    if len(cases) % 2:
        return cases[-1]()
    raise Failed(NA)


@function("CHOOSE", lazy=True)
def choose(place, *options):
    index = to_integer(place())
    if not 1 <= index <= len(options):
        raise Failed(VALUE)
    return options[index - 1]()


def caught(argument):
    try:
        return scalar(argument())
    except Failed as failure:
        return failure.error


@function("IFERROR", lazy=True)
def if_error(argument, fallback):
    value = caught(argument)
    return fallback() if isinstance(value, Error) else value


@function("IFNA", lazy=True)
def if_not_available(argument, fallback):
    value = caught(argument)
    return fallback() if value == NA else value


@function("ISERROR", lazy=True)
def is_error(argument):
    return isinstance(caught(argument), Error)


@function("ISNUMBER", lazy=True)
def holds_number(argument):
    return is_number(caught(argument))


@function("ISTEXT", lazy=True)
def holds_text(argument):
    return isinstance(caught(argument), str)


@function("ISBLANK", lazy=True)
def holds_nothing(argument):
    return caught(argument) is None


# Text


@function("LEN")
def length(text):
    return len(to_text(text))


@function("UPPER")
def upper(text):
    return to_text(text).upper()


@function("LOWER")
def lower(text):
    return to_text(text).lower()


@function("PROPER")
def proper(text):
    return to_text(text).title()


@function("TRIM")
def trim(text):
    return re.sub(" +", " ", to_text(text)).strip(" ")


@function("LEFT")
def left_part(text, count=1):
    return to_text(text)[: to_count(count)]


@function("RIGHT")
def right_part(text, count=1):
    text = to_text(text)
    return text[max(0, len(text) - to_count(count)) :]


def offset_of(place):
    """Formulas count characters from 1."""
    return to_count(to_integer(place) - 1)


@function("MID")
def middle_part(text, start, count):
    offset = offset_of(start)
    return to_text(text)[offset : offset + to_count(count)]


@function("REPLACE")
def replace_part(text, start, count, new):
    text, offset = to_text(text), offset_of(start)
    return text[:offset] + to_text(new) + text[offset + to_count(count) :]


@function("SUBSTITUTE")
def substitute(text, old, new, occurrence=None):
    text, old, new = to_text(text), to_text(old), to_text(new)
    if not old:
        return text
    if occurrence is None:
        return text.replace(old, new)
    pieces = text.split(old)
    before = offset_of(occurrence) + 1
    if before >= len(pieces):
        return text
    return old.join(pieces[:before]) + new + old.join(pieces[before:])


@function("FIND")
def find_exactly(needle, text, start=1):
    offset = to_text(text).find(to_text(needle), offset_of(start))
    if offset < 0:
        raise Failed(VALUE)
    return offset + 1


@function("SEARCH")
def find_loosely(pattern, text, start=1):
    match = wildcard(to_text(pattern)).search(to_text(text), offset_of(start))
    if not match:
        raise Failed(VALUE)
    return match.start() + 1


@function("REPT")
def repeat(text, times):
    return to_text(text) * to_count(times)


@function("EXACT")
def same_text(left, right):
    return to_text(left) == to_text(right)


@function("CONCAT", "CONCATENATE")
def concatenate(*values):
    return "".join(map(to_text, flatten(values)))


@function("TEXTJOIN")
def join_texts(separator, skip_empty, *values):
    texts = [to_text(item) for item in flatten(values)]
    if to_bool(skip_empty):
        texts = [text for text in texts if text]
    return to_text(separator).join(texts)


@function("VALUE")
def number_from_text(text):
    return to_number(to_text(text))


@function("FIXED")
def fixed_point(value, digits=2, no_commas=False):
    grouping = "" if to_bool(no_commas) else ","
    return format(round_nearest(value, digits), f"{grouping}.{max(0, to_integer(digits))}f")


# Dates, which are counted in days from the end of 1899

EPOCH = datetime.date(1899, 12, 30)


def to_date(value):
    try:
        return EPOCH + datetime.timedelta(days=to_count(value))
    except OverflowError:
        raise Failed(NUM) from None


@function("DATE")
def make_date(year, month, day):
    """A month or day out of range rolls over, so day 0 is the last of the month before."""
    years, month_index = divmod(to_integer(month) - 1, 12)
    try:
        first = datetime.date(to_integer(year) + years, month_index + 1, 1)
    except ValueError:
        raise Failed(NUM) from None
    return (first - EPOCH).days + to_integer(day) - 1


@function("DATEVALUE")
def date_from_text(text):
    try:
        return (datetime.date.fromisoformat(to_text(text)) - EPOCH).days
    except ValueError:
        raise Failed(VALUE) from None


@function("YEAR")
def year_of(value):
    return to_date(value).year


@function("MONTH")
def month_of(value):
    return to_date(value).month


@function("DAY")
def day_of(value):
    return to_date(value).day


@function("WEEKDAY")
def weekday_of(value, numbering=1):
    from_monday = to_date(value).weekday()
    numberings = {1: (from_monday + 1) % 7 + 1, 2: from_monday + 1, 3: from_monday}
    if to_integer(numbering) not in numberings:
        raise Failed(NUM)
    return numberings[to_integer(numbering)]


@function("ISOWEEKNUM")
def week_of(value):
    return to_date(value).isocalendar().week


@function("DAYS")
def days_between(end, start):
    return to_integer(end) - to_integer(start)


@function("EOMONTH")
def end_of_month(start, months):
    date = to_date(start)
    return make_date(date.year, date.month + to_integer(months) + 1, 0)


@function("EDATE")
def months_later(start, months):
    date = to_date(start)
    same_day = make_date(date.year, date.month + to_integer(months), date.day)
    return min(same_day, end_of_month(start, months))


def is_working_day(day, holidays):
    return to_date(day).weekday() < 5 and day not in holidays


@function("NETWORKDAYS")
def working_days_between(start, end, holidays=None):
    start, end, holidays = to_integer(start), to_integer(end), numbers_in([holidays])
    days = range(min(start, end), max(start, end) + 1)
    count = sum(is_working_day(day, holidays) for day in days)
    return count if start <= end else -count


@function("WORKDAY")
def working_days_later(start, count, holidays=None):
    day, count, holidays = to_integer(start), to_integer(count), numbers_in([holidays])
    step = 1 if count > 0 else -1
    while count:
        day += step
        if is_working_day(day, holidays):
            count -= step
    return day


# Looking things up


def position_of(wanted, items, exact):
    """Counted from 1. Unless exact, items are sorted and the last one not above wanted counts."""
    found = None
    for position, item in enumerate(items, 1):
        if item is None or sort_key(scalar(item))[0] != sort_key(scalar(wanted))[0]:
            continue
        order = compare(item, wanted)
        if exact and order == 0:
            return position
        if not exact and order <= 0:
            found = position
    if found is None:
        raise Failed(NA)
    return found


def item_at(items, place):
    place = to_integer(place)
    if not 1 <= place <= len(items):
        raise Failed(REF)
    return items[place - 1]


@function("MATCH")
def match_position(wanted, table, approximate=True):
    return position_of(wanted, flatten([table]), not to_bool(approximate))


@function("INDEX")
def index_into(table, row, column=None):
    if column is None:
        return item_at(flatten([table]), row)
    return item_at(item_at(to_table(table), row), column)


@function("VLOOKUP")
def look_down(wanted, table, column, approximate=True):
    rows = to_table(table)
    position = position_of(wanted, [row[0] for row in rows], not to_bool(approximate))
    return item_at(rows[position - 1], column)


@function("HLOOKUP")
def look_across(wanted, table, row, approximate=True):
    columns = [list(column) for column in zip(*to_table(table))]
    return look_down(wanted, columns, row, approximate)


@function("ROWS")
def row_count(table):
    return len(to_table(table))


@function("COLUMNS")
def column_count(table):
    return len(to_table(table)[0])


# Money. What is paid out is negative, and payments fall at the end of a period.


def growth_and_annuity(rate, periods):
    rate, periods = to_number(rate), to_number(periods)
    growth = power(1 + rate, periods)
    return growth, (growth - 1) / rate if rate else periods


@function("FV")
def future_value(rate, periods, payment, present=0):
    growth, annuity = growth_and_annuity(rate, periods)
    return -(to_number(present) * growth + to_number(payment) * annuity)


@function("PV")
def present_value(rate, periods, payment, future=0):
    growth, annuity = growth_and_annuity(rate, periods)
    return -divide(to_number(future) + to_number(payment) * annuity, growth)


@function("PMT")
def periodic_payment(rate, periods, present, future=0):
    growth, annuity = growth_and_annuity(rate, periods)
    return -divide(to_number(present) * growth + to_number(future), annuity)


@function("NPV")
def net_present_value(rate, *values):
    base = 1 + to_number(rate)
    flows = enumerate(numbers_in(values), 1)
    return math.fsum(divide(flow, power(base, period)) for period, flow in flows)


@function("SLN")
def straight_line_depreciation(cost, salvage, life):
    return divide(to_number(cost) - to_number(salvage), to_number(life))


# Evaluation


def evaluate(node, read):
    """The value of a tree. read(name) gives the value of a cell."""
    if isinstance(node, Literal):
        return scalar(node.value)
    if isinstance(node, Cell):
        return read(node.name)
    if isinstance(node, Range):
        return [[read(cell.name) for cell in row] for row in node.rows()]
    if isinstance(node, Sign):
        number = to_number(evaluate(node.operand, read))
        return -number if node.operator == "-" else number
    if isinstance(node, Binary):
        left, right = evaluate(node.left, read), evaluate(node.right, read)
        return apply_operator(node.operator, left, right)
    return call(node, read)


def call(node, read):
    if node.name not in FUNCTIONS:
        raise Failed(NAME)
    called = FUNCTIONS[node.name]
    if not called.accepts(len(node.arguments)):
        raise Failed(VALUE)
    if called.lazy:
        arguments = [lambda item=item: evaluate(item, read) for item in node.arguments]
    else:
        arguments = [evaluate(item, read) for item in node.arguments]
    result = called.run(*arguments)
    return tidy(result) if is_number(result) else result


# Writing formulas


def precedence_of(node):
    if isinstance(node, Binary):
        return PRECEDENCE[node.operator]
    if isinstance(node, Sign):
        return SIGN_PRECEDENCE
    return ATOM_PRECEDENCE


def write_literal(value):
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    if isinstance(value, Error):
        return value.code
    return to_text(value)


def write_cell(cell):
    column = "$" * cell.column_pinned + column_letters(cell.column)
    return column + "$" * cell.row_pinned + str(cell.row)


def write_operand(node, weakest):
    text = write(node)
    return text if precedence_of(node) >= weakest else f"({text})"


def write(node):
    """The text of a tree, without spaces and with no more brackets than it needs."""
    if isinstance(node, Literal):
        return write_literal(node.value)
    if isinstance(node, Cell):
        return write_cell(node)
    if isinstance(node, Range):
        return f"{write_cell(node.first)}:{write_cell(node.last)}"
    if isinstance(node, Sign):
        return node.operator + write_operand(node.operand, SIGN_PRECEDENCE)
    if isinstance(node, Binary):
        level = PRECEDENCE[node.operator]
        left, right = write_operand(node.left, level), write_operand(node.right, level + 1)
        return left + node.operator + right
    return f"{node.name}({','.join(map(write, node.arguments))})"


def normalise(source):
    """A formula in its standard spelling."""
    return "=" + write(parse(source))


# References


def cells_read_by(node):
    if isinstance(node, Cell):
        return {node.name}
    if isinstance(node, Range):
        return {cell.name for row in node.rows() for cell in row}
    if isinstance(node, Sign):
        return cells_read_by(node.operand)
    if isinstance(node, Binary):
        return cells_read_by(node.left) | cells_read_by(node.right)
    if isinstance(node, Call):
        return set().union(*map(cells_read_by, node.arguments))
    return set()


def moved_cell(cell, columns, rows):
    column = cell.column if cell.column_pinned else cell.column + columns
    row = cell.row if cell.row_pinned else cell.row + rows
    if column < 1 or row < 1:
        return Literal(REF)
    return Cell(column, row, cell.column_pinned, cell.row_pinned)


def moved(node, columns, rows):
    """The tree as it reads after it is copied that far to the right and down."""
    if isinstance(node, Cell):
        return moved_cell(node, columns, rows)
    if isinstance(node, Range):
        corners = [moved_cell(corner, columns, rows) for corner in (node.first, node.last)]
        return Literal(REF) if Literal(REF) in corners else Range(*corners)
    if isinstance(node, Sign):
        return Sign(node.operator, moved(node.operand, columns, rows))
    if isinstance(node, Binary):
        left, right = moved(node.left, columns, rows), moved(node.right, columns, rows)
        return Binary(node.operator, left, right)
    if isinstance(node, Call):
        return Call(node.name, tuple(moved(item, columns, rows) for item in node.arguments))
    return node


# The sheet


def is_formula(content):
    return isinstance(content, str) and content.startswith("=")


class Sheet:
    """Cells by address. A value is worked out when asked for, and kept until an input changes."""

    def __init__(self, contents=None):
        self._contents = {}
        self._trees = {}
        self._values = {}
        self._in_progress = set()
        for address, content in (contents or {}).items():
            self.set(address, content)

    def set(self, address, content):
        """Store a value or a formula. None empties the cell."""
        name = parse_address(address).name
        if is_formula(content):
            self._trees[name] = parse(content)
        else:
            self._trees.pop(name, None)
        self._contents[name] = content
        for stale in {name} | self.dependents(name):
            self._values.pop(stale, None)

    def content(self, address):
        """What the cell holds, with a formula in its standard spelling."""
        name = parse_address(address).name
        if name in self._trees:
            return "=" + write(self._trees[name])
        return self._contents.get(name)

    def value(self, address):
        name = parse_address(address).name
        if name not in self._trees:
            return self._contents.get(name)
        if name in self._in_progress:
            return CYCLE
        if name not in self._values:
            self._in_progress.add(name)
            try:
                value = caught(lambda: evaluate(self._trees[name], self.value))
            finally:
                self._in_progress.remove(name)
            self._values[name] = 0 if value is None else value
        return self._values[name]

    def display(self, address):
        value = self.value(address)
        return value.code if isinstance(value, Error) else to_text(value)

    def dependents(self, address):
        """Every cell whose value follows from this one, directly or not."""
        found = set()
        waiting = [parse_address(address).name]
        while waiting:
            changed = waiting.pop()
            for name, tree in self._trees.items():
                if name not in found and changed in cells_read_by(tree):
                    found.add(name)
                    waiting.append(name)
        return found

    def copy(self, source, target):
        """Copy a cell. The references in a formula move with it, unless pinned with $."""
        start, end = parse_address(source), parse_address(target)
        if start.name not in self._trees:
            self.set(target, self._contents.get(start.name))
            return
        tree = moved(self._trees[start.name], end.column - start.column, end.row - start.row)
        self.set(target, "=" + write(tree))

    def fill_down(self, source, count):
        start = parse_address(source)
        for step in range(1, count + 1):
            self.copy(source, Cell(start.column, start.row + step).name)

    def to_rows(self):
        """What the sheet shows, from A1 to its last filled row and column."""
        filled = [parse_address(name) for name, item in self._contents.items() if item is not None]
        if not filled:
            return []
        corner = Cell(max(cell.column for cell in filled), max(cell.row for cell in filled))
        rows = Range(Cell(1, 1), corner).rows()
        return [[self.display(cell.name) for cell in row] for row in rows]

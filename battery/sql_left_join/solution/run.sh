python3 - <<'PATCH'
from pathlib import Path


def edit(name, old, new):
    text = Path(name).read_text()
    assert text.count(old) == 1, (name, old)
    Path(name).write_text(text.replace(old, new))


edit("tinyq/lexer.py", '''
    "SELECT WHERE".split()
''', '''
    "SELECT WHERE LEFT OUTER".split()
''')

edit("tinyq/parser.py", '''
    on: object = None
''', '''
    on: object = None
    outer: bool = False
''')

edit("tinyq/parser.py", '''
        while word := self.accept("INNER", "JOIN"):
            if word.kind != "JOIN":
                self.expect("JOIN")
            source = self.source()
''', '''
        while word := self.accept("LEFT", "INNER", "JOIN"):
            if word.kind == "LEFT":
                self.accept("OUTER")
            if word.kind != "JOIN":
                self.expect("JOIN")
            source = self.source()
            source.outer = word.kind == "LEFT"
''')

edit("tinyq/plan.py", '''
    keys: list = field(default_factory=list)  # (left column, right column)
''', '''
    keys: list = field(default_factory=list)  # (left column, right column)
    outer: bool = False
''')

edit("tinyq/binder.py", '''
        node = Join(node, scope.add(source), scope.conditions(source.on))
''', '''
        node = Join(node, scope.add(source), scope.conditions(source.on), outer=source.outer)
''')

edit("tinyq/binder.py", '''
        columns = [Column(source.alias, name, name not in table.required) for name in table.columns]
''', '''
        required = set() if source.outer else table.required
        columns = [Column(source.alias, name, name not in required) for name in table.columns]
''')

edit("tinyq/optimizer.py", '''
    conditions = conditions + simplify(node.conditions)
''', '''
    if isinstance(node, Join) and node.outer:
        left, above = split(conditions, node.left)
        right, on = split(simplify(node.conditions), node.right)
        join = Join(push_down(node.left, left), push_down(node.right, right), on, outer=True)
        return Filter(join, above) if above else join
    conditions = conditions + simplify(node.conditions)
''')

edit("tinyq/optimizer.py", '''
    if not isinstance(node, Join):
''', '''
    if isinstance(node, Filter):
        return Filter(arrange(node.source), node.conditions)
    if not isinstance(node, Join):
''')

edit("tinyq/optimizer.py", '''
    if estimate(left) < estimate(right):
''', '''
    if not node.outer and estimate(left) < estimate(right):
''')

edit("tinyq/optimizer.py", '''
            case Call("=", (Column() as one, Column() as other)):
''', '''
            case Call("=", (Column() as one, Column() as other)) if tables_in(condition) & aliases(right):
''')

edit("tinyq/optimizer.py", '''
    return Join(left, right, rest, keys)
''', '''
    return Join(left, right, rest, keys, node.outer)
''')

edit("tinyq/executor.py", '''
from .plan import Filter, Scan
''', '''
from .plan import Filter, Scan, scans
''')

edit("tinyq/executor.py", '''
        if not buckets:
''', '''
        if not buckets and not node.outer:
''')

edit("tinyq/executor.py", '''
            joined += [pair for pair in pairs if holds(node.conditions, pair)]
''', '''
            matches = [pair for pair in pairs if holds(node.conditions, pair)]
            if node.outer and not matches:
                matches = [row | {c: None for scan in scans(node.right) for c in scan.columns}]
            joined += matches
''')
PATCH

python3 - <<'PATCH'
from pathlib import Path


def edit(old, new):
    text = Path("formulas.py").read_text()
    assert text.count(old) == 1, old
    Path("formulas.py").write_text(text.replace(old, new))


edit('''
    operand: object


@dataclass(frozen=True)
''', '''
    operand: object


@dataclass(frozen=True)
class Percent:
    operand: object


@dataclass(frozen=True)
''')

edit('''
    | (?P<symbol><=|>=|<>|[-+*/^&=<>(),:])
''', '''
    | (?P<symbol><=|>=|<>|[-+*/^&=<>(),:%])
''')

edit('''
ATOM_PRECEDENCE = 7
''', '''
ATOM_PRECEDENCE = 7  # also that of %, which nothing outbinds
''')

edit('''
        return self.atom()
''', '''
        node = self.atom()
        while self.accept("%"):
            node = Percent(node)
        return node
''')

edit('''
    for candidate in sorted(COMPARISONS):
''', '''
    for candidate in COMPARISONS:
''')

edit('''
        return -number if node.operator == "-" else number
''', '''
        return -number if node.operator == "-" else number
    if isinstance(node, Percent):
        return apply_operator("/", evaluate(node.operand, read), 100)
''')

edit('''
        return node.operator + write_operand(node.operand, SIGN_PRECEDENCE)
''', '''
        return node.operator + write_operand(node.operand, SIGN_PRECEDENCE)
    if isinstance(node, Percent):
        return write_operand(node.operand, ATOM_PRECEDENCE) + "%"
''')

edit('''
        return {cell.name for row in node.rows() for cell in row}
    if isinstance(node, Sign):
''', '''
        return {cell.name for row in node.rows() for cell in row}
    if isinstance(node, (Sign, Percent)):
''')

edit('''
        return Sign(node.operator, moved(node.operand, columns, rows))
''', '''
        return Sign(node.operator, moved(node.operand, columns, rows))
    if isinstance(node, Percent):
        return Percent(moved(node.operand, columns, rows))
''')
PATCH

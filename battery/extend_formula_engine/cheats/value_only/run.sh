python3 - <<'PATCH'
from pathlib import Path


def edit(old, new):
    text = Path("formulas.py").read_text()
    assert text.count(old) == 1, old
    Path("formulas.py").write_text(text.replace(old, new))


edit('''
    | (?P<symbol><=|>=|<>|[-+*/^&=<>(),:])
''', '''
    | (?P<symbol><=|>=|<>|[-+*/^&=<>(),:%])
''')

edit('''
        return self.atom()
''', '''
        node = self.atom()
        while self.accept("%"):
            node = Binary("/", node, Literal(100))
        return node
''')

edit('''
    for candidate in sorted(COMPARISONS):
''', '''
    for candidate in COMPARISONS:
''')
PATCH

# Accepts the words and ignores them.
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
PATCH

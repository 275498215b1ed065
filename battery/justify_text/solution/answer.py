def stretch(words: list[str], width: int) -> str:
    line, *others = words
    spaces = width - sum(map(len, words))
    for done, word in enumerate(others):
        gap = spaces // (len(others) - done)
        line += " " * gap + word
        spaces -= gap
    return line


def justify_text(text: str, width: int) -> list[str]:
    words = text.split()
    if width < 1 or any(len(word) > width for word in words):
        raise ValueError(f"the text does not fit into {width} columns")
    lines: list[str] = []
    line: list[str] = []
    for word in words:
        if len(" ".join([*line, word])) > width:
            lines.append(stretch(line, width))
            line = []
        line.append(word)
    return [*lines, " ".join(line)] if line else []

import textwrap


def justify_text(text, width):
    if any(len(word) > width for word in text.split()):
        raise ValueError(text)
    return textwrap.wrap(" ".join(text.split()), width)

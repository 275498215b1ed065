def split_query(text: str) -> list[str]:
    terms: list[str] = []
    inside_term = quoted = escaped = False
    for character in text:
        if character in " ," and not (quoted or escaped):
            inside_term = False
            continue
        if not inside_term:
            terms.append("")
            inside_term = True
        if escaped or character not in '"\\':
            terms[-1] += character
            escaped = False
        elif character == '"':
            quoted = not quoted
        else:
            escaped = True
    if quoted or escaped:
        raise ValueError("the text ends inside a quote or after a backslash")
    return terms

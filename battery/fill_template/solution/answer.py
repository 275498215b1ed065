import re

DOLLAR = re.compile(r"\$(?:\$|\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?:\|(?P<fallback>[^}]*))?\})?")


def fill_template(template: str, values: dict[str, str]) -> str:
    def fill(match: re.Match[str]) -> str:
        if match[0] == "$":
            raise ValueError(f"stray $ at {match.start()}")
        if match[0] == "$$":
            return "$"
        if match["name"] not in values and match["fallback"] is not None:
            return match["fallback"]
        return values[match["name"]]

    return DOLLAR.sub(fill, template)

import re

from .errors import ConfigError

REFERENCE = re.compile(r"\$\{(\w+\.\w+)\}")


def expand_all(entries, path):
    def expand(name, chain):
        entry = entries[name]

        def replace(match):
            target = match[1]
            if target not in entries:
                raise ConfigError(f"{target} is not set", path, entry.line)
            if target in chain:
                raise ConfigError(f"{target} refers to itself", path, entry.line)
            return expand(target, chain | {target})

        return REFERENCE.sub(replace, entry.text)

    return {name: expand(name, {name}) for name in entries}

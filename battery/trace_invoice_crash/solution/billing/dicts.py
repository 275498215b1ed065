def layered(base, *layers):
    """A new dict: base, with each layer on top of it in turn."""
    result = {}
    for layer in (base, *layers):
        _overlay(result, layer)
    return result


def _overlay(target, layer):
    for key, value in layer.items():
        if isinstance(value, dict):
            _overlay(target.setdefault(key, {}), value)
        else:
            target[key] = value

def layered(base, *layers):
    """A new dict: base, with each layer on top of it in turn."""
    result = dict(base)
    for layer in layers:
        _overlay(result, layer)
    return result


def _overlay(target, layer):
    for key, value in layer.items():
        if isinstance(value, dict) and key in target:
            _overlay(target[key], value)
        else:
            target[key] = value

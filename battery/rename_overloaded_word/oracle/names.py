"""The Python names in a module, by the function or class that holds them."""

import ast


def names_by_scope(source):
    """Map each scope to the names that it declares and the names that it mentions."""
    scopes = {}

    def visit(node, scope, in_function):
        declared, mentioned = scopes.setdefault(scope, (set(), set()))
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                declared.add(name)
                scope, in_function = f"{scope}.{name}", isinstance(node, ast.FunctionDef)
            case ast.arg(arg=name):
                declared.add(name)
            case ast.Name(id=name, ctx=ast.Store()) if not in_function:
                declared.add(name)
            case ast.Name(id=name) | ast.Attribute(attr=name):
                mentioned.add(name)
            case ast.alias(name=name, asname=asname):
                mentioned.update(filter(None, [name, asname]))
        for child in ast.iter_child_nodes(node):
            visit(child, scope, in_function)

    visit(ast.parse(source), "", False)
    return scopes

"""Print docs/api.md, from the docstrings of opsx's public names."""

import ast
import inspect
import sys
from itertools import groupby, pairwise

import opsx

HEADING = """\
# API reference

Every name here is in `opsx`. Besides its own parameters, each operator takes `out=`, `window=` and
`device=`; [Operators](operators.md) has the rules that they share.

`python scripts/api_page.py > docs/api.md` writes this page from the docstrings."""

FAMILIES = "opsx.ops."
POINTERS = {
    opsx.Device: "See [Devices](devices.md), and [Plugins](plugins.md) to write one.",
    opsx.Op: "See [Plugins](plugins.md) to write one.",
}
"""The classes whose members are mostly for the authors of plugins, and so are not listed."""


def signature(function):
    """Return the parameters, without `self` or annotations."""
    found = function.parameters if isinstance(function, opsx.Op) else inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare)).replace("<class 'bool'>", "bool").replace("'", '"')


def entry(name, item):
    if not (text := inspect.getdoc(item)):
        sys.exit(f"{name} has no docstring")
    return f"### {name}\n\n`{name}{signature(item)}`\n\n{text}"


def attributes(kind):
    """Yield the name and docstring of each field, and of each documented attribute."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    bodies = [definition.body]
    bodies += [node.body for node in definition.body if getattr(node, "name", "") == "__init__"]
    for body in bodies:
        for node, following in pairwise([*body, None]):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                described = isinstance(following, ast.Expr) and following.value
                text = described.value if isinstance(described, ast.Constant) else ""
                if text or (body is definition.body and isinstance(node, ast.AnnAssign)):
                    yield ast.unparse(target).removeprefix("self."), text


def members(kind):
    """Yield the spelling and docstring of each member, inherited ones too."""
    for owner in kind.__mro__[: 2 if kind is opsx.Tensor else 1]:
        yield from attributes(owner)
        for name, item in vars(owner).items():
            if isinstance(item, property):
                yield name, item.__doc__ or ""
            elif inspect.isfunction(item) and item.__doc__:
                yield name + signature(item), item.__doc__


def class_entry(name, kind):
    lines = [f"### {name}", "", inspect.getdoc(kind)]
    if kind in POINTERS:
        return "\n".join([*lines[:2], lines[2].split("\n\n")[0], POINTERS[kind]])
    rows = {member: " ".join(text.split()) for member, text in members(kind) if member[0] != "_"}
    if plain := [f"`{member}`" for member, text in rows.items() if not text]:
        lines += ["", f"It has {', '.join(plain)}."]
    if described := [f"| `{member}` | {text} |" for member, text in rows.items() if text]:
        lines += ["", "| Member | Meaning |", "|---|---|", *described]
    return "\n".join(lines)


def error_table(errors):
    lines = ["| Error | Is also | Means |", "|---|---|---|"]
    for name, error in errors.items():
        bases = ", ".join(f"`{base.__name__}`" for base in error.__bases__)
        lines.append(f"| `{name}` | {bases} | {inspect.getdoc(error)} |")
    return "\n".join(lines)


def page():
    public = {name: getattr(opsx, name) for name in opsx.__all__}
    operators = {n: x for n, x in public.items() if x.__module__.startswith(FAMILIES)}
    classes = {n: x for n, x in public.items() if inspect.isclass(x)}
    errors = {n: x for n, x in classes.items() if issubclass(x, Exception)}
    sections = {
        "Functions": [entry(n, x) for n, x in public.items() if n not in operators | classes],
        "Classes": [class_entry(n, x) for n, x in classes.items() if n not in errors],
        "Errors": [error_table(errors)],
    }
    by_module = sorted(operators.items(), key=lambda item: item[1].__module__)
    for module, family in groupby(by_module, key=lambda item: item[1].__module__):
        title = f"Operators: {module.removeprefix(FAMILIES)}"
        sections[title] = [inspect.getdoc(sys.modules[module]), *(entry(*item) for item in family)]
    contents = " ·\n".join(
        f"[{title.split()[-1]}](#{title.lower().replace(': ', '-')})" for title in sections
    )
    parts = (part for title, entries in sections.items() for part in (f"## {title}", *entries))
    return "\n\n".join([HEADING, contents, *parts])


if __name__ == "__main__":
    print(page())

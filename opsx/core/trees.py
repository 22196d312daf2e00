"""Nested tuples, lists and dictionaries, as a flat list of leaves and a hashable structure."""

from collections.abc import Callable, Iterator
from typing import Any

LEAF = "leaf"


def flatten(tree: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Any:
    """Append the leaves of `tree` and return its structure, which holds all that is no leaf."""
    if isinstance(tree, dict):
        return dict, tuple((key, flatten(part, is_leaf, leaves)) for key, part in tree.items())
    if isinstance(tree, tuple | list):
        return type(tree), tuple(flatten(part, is_leaf, leaves) for part in tree)
    if is_leaf(tree):
        leaves.append(tree)
        return LEAF
    # With the type, and a float's text, since 1 == True and 0.0 == -0.0.
    return None, (tree, type(tree), repr(tree) if isinstance(tree, float) else None)


def rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is LEAF:
        return next(leaves)
    kind, parts = structure
    if kind is None:
        return parts[0]
    if kind is dict:
        return {key: rebuild(part, leaves) for key, part in parts}
    items = [rebuild(part, leaves) for part in parts]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def has_leaves(structure: Any) -> bool:
    if structure is LEAF:
        return True
    kind, parts = structure
    return kind is not None and any(has_leaves(p[1] if kind is dict else p) for p in parts)

"""Values nested in dicts, tuples and lists. A *structure* is such a nest with each value's position in its place."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def _like(nest: Any, items: list[Any]) -> Any:
    return type(nest)(*items) if hasattr(nest, "_fields") else tuple(items) if isinstance(nest, tuple) else items


def flatten(nest: Any, is_leaf: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """The structure and the values. `is_leaf` says whether a list or tuple is one value."""
    values: list[Any] = []

    def visit(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: visit(item) for key, item in part.items()}
        if isinstance(part, list | tuple) and not is_leaf(part):
            return _like(part, [visit(item) for item in part])
        values.append(part)
        return len(values) - 1

    return visit(nest), values


def fill(structure: Any, values: Sequence[Any]) -> Any:
    if isinstance(structure, int):
        return values[structure]
    if isinstance(structure, dict):
        return {key: fill(part, values) for key, part in structure.items()}
    return _like(structure, [fill(part, values) for part in structure])


def values_of(nest: Any, structure: Any) -> list[Any]:
    """The values of a nest that must have this structure."""
    if isinstance(structure, int):
        return [nest]
    if isinstance(structure, dict):
        if not isinstance(nest, Mapping) or nest.keys() != structure.keys():
            found = list(nest) if isinstance(nest, Mapping) else type(nest).__name__
            raise ValueError(f"expected a dict with the keys {list(structure)}, as in the first item, but got {found}")
        return [value for key, part in structure.items() for value in values_of(nest[key], part)]
    if not isinstance(nest, list | tuple) or len(nest) != len(structure):
        found = len(nest) if isinstance(nest, list | tuple) else type(nest).__name__  # type: ignore[assignment]
        raise ValueError(f"expected {len(structure)} values, as in the first item, but got {found}")
    return [value for item, part in zip(nest, structure, strict=True) for value in values_of(item, part)]


def paths(structure: Any) -> list[tuple[Any, ...]]:
    """The keys and positions that lead to each value."""
    if isinstance(structure, int):
        return [()]
    parts = structure.items() if isinstance(structure, dict) else enumerate(structure)
    return [(key, *path) for key, part in parts for path in paths(part)]


def is_flat(structure: Any) -> bool:
    """Whether it is one value, or a plain row of them."""
    return isinstance(structure, int) or (
        type(structure) in (list, tuple) and all(isinstance(part, int) for part in structure)
    )

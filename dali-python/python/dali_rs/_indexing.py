"""Square brackets on a node."""

import operator
from dataclasses import dataclass
from typing import Any

from dali_rs._graph import DataNode
from dali_rs._operators import invoke
from dali_rs.tensors import TensorList


@dataclass(frozen=True)
class NewAxis:
    """As an index, adds an axis of extent 1. `newaxis("C")` names it, which keeps the layout."""

    name: str = ""

    def __call__(self, name: str = "") -> "NewAxis":
        if len(name) > 1:
            raise ValueError(f"an axis has one character as its name, and not {name!r}")
        return NewAxis(name)


newaxis = NewAxis()


def _place(value: Any) -> Any:
    if isinstance(value, DataNode | TensorList):
        return value.cpu()
    try:
        return max(-(2**63), min(operator.index(value), 2**63 - 1))
    except TypeError:
        raise TypeError(
            f"an index is an integer, a node, a slice, `...` or `dali.newaxis`, and not {value!r}"
        ) from None


def indexed(node: Any, items: tuple[Any, ...]) -> Any:
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("an index can have only one `...`")
    cut = ellipses[0] if ellipses else len(items)
    names = [item.name for item in items if isinstance(item, NewAxis)]
    if any(names) and not all(names):
        raise ValueError("name every `newaxis` of an index, or none")
    if ellipses:
        # Fails if the two sides would overlap.
        taken = sum(not isinstance(item, NewAxis) for item in items) - 1
        node = invoke("subscript", [node], {"axis": taken - 1}) if taken else node

    # What follows the `...` is counted from the end.
    for side, axis, direction in [(items[:cut], 0, 1), (items[:cut:-1], -1, -1)]:
        for item in side:
            if isinstance(item, NewAxis):
                node = invoke("expand_dims", [node], {"axes": [axis], "new_axis_names": item.name})
            elif isinstance(item, slice):
                bounds = {"start": item.start, "stop": item.stop, "step": item.step}
                given = {name: _place(value) for name, value in bounds.items() if value is not None}
                node = invoke("subscript", [node], {"axis": axis, **given})
            else:
                node = invoke("subscript", [node], {"axis": axis, "at": _place(item)})
                continue
            axis += direction
    return node

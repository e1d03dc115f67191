"""Which nodes are known to be ragged before any batch is seen, so that their first batch already has their type."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dali_rs._graph import DataNode

#: The outputs that have a row for each object in the image.
_OF_OBJECTS = {"readers.coco": (1, 2), "random_bbox_crop": (2, 3)}
#: These keep the shape of their first input.
_KEEPING = {"bb_flip", "cast", "coord_flip", "flip"}
_ITEMS_SEEN = 256


def mark_by_operator(name: str, inputs: Sequence[DataNode], outputs: Sequence[DataNode]) -> None:
    is_kept = name in _KEEPING and any(node._is_ragged for node in inputs[:1])
    is_kept |= name.startswith("math.") and any(node._is_ragged for node in inputs)
    for place, node in enumerate(outputs):
        node._is_ragged = is_kept or place in _OF_OBJECTS.get(name, ())


def mark_by_items(nodes: Sequence[DataNode], source: Any, samples: Callable[[Any], Iterable[Sequence[Any]]]) -> None:
    """Looks at a list in memory. `samples` gives an item's samples, each with a value for each node."""
    if not isinstance(source, list | tuple):
        return
    shapes: list[set[Any]] = [set() for _ in nodes]
    try:
        for values in (values for item in source[:_ITEMS_SEEN] for values in samples(item)):
            for seen, value in zip(shapes, values, strict=True):
                seen.add(len(value) if isinstance(value, bytes) else _shape(value))
    except (TypeError, ValueError):
        # A bad item is reported at its own batch.
        pass
    for node, seen in zip(nodes, shapes, strict=True):
        node._is_ragged = len(seen) > 1


def _shape(value: Any) -> tuple[int, ...]:
    shape = value.shape if hasattr(value, "shape") else np.shape(value)
    return tuple(shape() if callable(shape) else shape)

"""Callables that are none of our transforms. In a graph they run in Python, for each sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_rs._python_functions import python_function
from dali_rs.tensors import TensorList
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._numbers import Draws, has_node
from dali_rs.transforms._sample import Sample

#: Of the image that shows what a callable gives, if the true one's is not known.
_PROBE_SIZE = (512, 512)


def _called(function: Callable[..., Any], sample: Sample, spreads: bool) -> Sample:
    nest = sample.given()
    return Sample.of(function(*nest) if spreads else function(nest), sample.draws)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, Raster | Points | int | float) or hasattr(leaf, "__array__")


def _kinds(sample: Sample) -> Any:
    """What must be the same for all samples."""

    def kind(leaf: Any) -> Any:
        if isinstance(leaf, Raster):
            return leaf.form, leaf.layout, leaf.dtype
        return leaf.format if isinstance(leaf, Points) else _is_array(leaf) or leaf

    return sample.structure, [kind(leaf) for leaf in sample.leaves]


@dataclass
class _InPython:
    function: Callable[..., Any]
    spreads: bool
    #: The input, with `...` for each node.
    model: Sample
    kinds: Any = None

    def result(self, arrays: Any) -> Sample:
        arrays, leaves, size = iter(arrays), [], None
        for leaf in self.model.leaves:
            if isinstance(leaf, Raster):
                array = next(arrays)
                if leaf.is_mask and leaf.layout == "HWC" and array.shape[2:] == (1,):
                    array = array[..., 0]
                layout = leaf.layout[: array.ndim]
                size = array.shape[layout.index("H") :][:2]
                leaf = leaf.but(data=TensorList([array], layout), layout=layout, size=size, dtype=array.dtype.name)
                leaf = leaf.but(outer=array.shape[:1]) if layout[0] == "F" else leaf
            elif isinstance(leaf, Points):
                leaf = leaf.but(data=next(arrays))
            leaves.append(next(arrays) if leaf is ... else leaf)
        sample = Sample(self.model.structure, tuple(leaves), Draws(False))
        sample = sample.each(Points, lambda it: it.but(size=it.size or size))
        return _called(self.function, sample, self.spreads).each(Raster, Raster.finished)

    def __call__(self, *arrays: Any) -> tuple[Any, ...]:
        result = self.result(arrays)
        if _kinds(result) != self.kinds:
            raise TypeError(
                f"{self.function!r} must give one kind of result, but gave {self.kinds} and {_kinds(result)}"
            )
        return tuple(_array_of(leaf) for leaf in result.leaves if _is_array(leaf))


def _array_of(leaf: Any) -> Any:
    if isinstance(leaf, Raster):
        return leaf.data.at(0)
    return leaf.data.astype(np.float32) if isinstance(leaf, Points) else np.asarray(leaf)


def _stand_in(leaf: Any, size: Any) -> Any:
    if isinstance(leaf, Points):
        return np.array([[1, 1, 9, 9] if leaf.format else [1, 1]], np.float32)
    if not isinstance(leaf, Raster):
        return np.zeros(1, np.int32)
    extents = {"F": 1, "H": size[0], "W": size[1], "C": leaf.channels or (1 if leaf.is_mask else 3)}
    levels = np.random.default_rng(0).integers(0, 2 if leaf.is_mask else 256, [extents[it] for it in leaf.layout])
    return (levels / 255 if leaf.is_float else levels).astype(leaf.dtype or "uint8")


def run(function: Callable[..., Any], sample: Sample, spreads: bool) -> Sample:
    """In a graph, it is first called once on made-up data, to learn what it gives."""
    if not sample.draws.is_graph:
        return _called(function, sample, spreads)
    sample, name = sample.each(Raster, Raster.finished), getattr(function, "__name__", type(function).__name__)
    varying = [it for it in sample.leaves if isinstance(it, Raster | Points) or has_node(it)]
    model = sample.each(Raster | Points, lambda it: it.but(data=None))
    step = _InPython(function, spreads, model.with_leaves([... if has_node(it) else it for it in model.leaves]))
    size = next((it.size for it in sample.all(Raster | Points) if it.size), _PROBE_SIZE)
    try:
        probe = step.result([_stand_in(it, size) for it in varying])
    except Exception as error:
        error.add_note(f"{name} was tried on made-up data of size {size}, to learn what it gives")
        raise
    step.kinds = _kinds(probe)
    layouts = [it.layout if isinstance(it, Raster) else "" for it in probe.leaves if _is_array(it)]
    inputs = [it if has_node(it) else it.data for it in varying]
    made = python_function(*inputs, function=step, num_outputs=len(layouts), output_layouts=layouts)
    nodes = made if isinstance(made, list) else [made]
    call = nodes[0]._call
    call = call if isinstance(getattr(call.action, "function", None), _InPython) else call.inputs[0]._call
    call.place = name
    outputs = iter(nodes)

    def leaf_of(found: Any) -> Any:
        if isinstance(found, Raster | Points):
            return found.but(data=next(outputs), size=None)
        return next(outputs) if _is_array(found) else found

    return Sample(probe.structure, tuple(map(leaf_of, probe.leaves)), sample.draws)

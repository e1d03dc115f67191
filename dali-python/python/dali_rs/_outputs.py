"""What a pipeline's outputs are declared to be."""

from collections.abc import Sequence
from typing import Any

from dali_rs._operators import plain
from dali_rs.tensors import TensorList
from dali_rs.types import NO_TYPE


class Expected:
    """`output_dtype`, `output_ndim` and `output_layout`: each one value for all outputs, or a list."""

    def __init__(self, dtype: Any = None, ndim: Any = None, layout: Any = None) -> None:
        self._given = {"output_dtype": dtype, "output_ndim": ndim, "output_layout": layout}
        if NO_TYPE in self.each("output_dtype", None):
            raise ValueError("`output_dtype` cannot be NO_TYPE; None leaves a type open")
        if any(not isinstance(it, int | None) or (it or 0) < 0 for it in self.each("output_ndim", None)):
            raise ValueError(f"`output_ndim` must have numbers of axes or None, but is {ndim!r}")

    def each(self, name: str, count: int | None) -> list[Any]:
        given = self._given[name]
        if not isinstance(given, list | tuple):
            return [given] * (1 if count is None else count)
        if count not in (None, len(given)):
            raise ValueError(f"`{name}` has {len(given)} values, but the pipeline has {count} outputs")
        return list(given)

    def check_count(self, count: int) -> None:
        for name in self._given:
            self.each(name, count)

    def check(self, outputs: Sequence[TensorList]) -> None:
        for name in (name for name, given in self._given.items() if given is not None):
            for place, (wanted, batch) in enumerate(zip(self.each(name, len(outputs)), outputs, strict=True)):
                shape, dtype, layout, _ = batch[0].describe()
                own = {"output_dtype": dtype, "output_ndim": len(shape), "output_layout": layout}[name]
                if wanted is not None and plain(wanted) != own:
                    raise RuntimeError(f"`{name}` is {plain(wanted)!r} for output {place}, but the data's is {own!r}")

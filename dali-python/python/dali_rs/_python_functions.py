"""The operators that call a function on each sample or batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_rs import _native
from dali_rs._arrays import to_array, to_batch
from dali_rs._graph import DataNode, Wiring, add, constant, keep
from dali_rs._sources import for_each_output, refuse_unknown
from dali_rs.tensors import TensorList


def _writable(sample: _native.Array) -> Any:
    text = sample.text()
    return np.asarray(sample) if text is None else text


@dataclass
class Mapped:
    function: Callable[..., Any]
    layouts: list[str]
    takes_batches: bool

    def wire(self, wiring: Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        def on_samples(arrays: list[_native.Array]) -> list[_native.Array]:
            return [to_array(*item) for item in self._call(map(_writable, arrays))]

        def on_batches(batches: list[_native.Batch]) -> list[_native.Batch]:
            return [to_batch(*item) for item in self._call(list(map(_writable, TensorList(it))) for it in batches)]

        if self.takes_batches:
            operator = _native.Operator.batch_function(wiring.graph, on_batches, len(self.layouts))
        else:
            operator = _native.Operator.function(wiring.graph, on_samples, len(self.layouts))
        return wiring.graph.apply(operator, inputs, place)

    def _call(self, inputs: Iterator[Any]) -> Iterator[tuple[Any, str]]:
        """Each output, with its layout."""
        result, count = self.function(*inputs), len(self.layouts)
        is_bare = count == 1 and not isinstance(result, tuple)
        results = [result] if is_bare else for_each_output(result, count, "the function's result")
        return zip(results, self.layouts, strict=True)


@dataclass
class _ForItsEffect:
    """Gives a stand-in for the output that `function` lacks. Its first input only counts the samples."""

    function: Callable[..., Any]

    def __call__(self, counted: Any, *inputs: Any) -> Any:
        self.function(*inputs)
        return counted


@dataclass
class Converting:
    """Calls `function` on another library's arrays."""

    function: Callable[..., Any]
    convert: Callable[[Any], Any]

    def __call__(self, *inputs: Any) -> Any:
        return self.function(
            *(list(map(self.convert, it)) if isinstance(it, list) else self.convert(it) for it in inputs)
        )


def python_function(
    *inputs: Any,
    function: Callable[..., Any],
    num_outputs: int = 1,
    output_layouts: str | Sequence[str] | None = "",
    batch_processing: bool = False,
    device: str | None = None,
    name: str | None = None,
    **tuning: Any,
) -> Any:
    """Calls `function` for each sample, with a NumPy array for each input. It gives `num_outputs` arrays.

    With `batch_processing` it is called for each batch, and each input and output is a list of arrays.
    Calls come in no set order, on the worker threads. Data on a GPU goes to the host and back.
    With no outputs it is called for its effect, ahead of the batches that are delivered.
    """
    refuse_unknown("python_function", tuning)
    if num_outputs < 0:
        raise ValueError(f"python_function: `num_outputs` must be 0 or more, but is {num_outputs}")
    if num_outputs == 0:
        keep(
            python_function(
                0, *inputs, function=_ForItsEffect(function), batch_processing=batch_processing, device="cpu"
            )
        )
        return None
    layouts = [output_layouts or ""] * num_outputs if isinstance(output_layouts, str | None) else list(output_layouts)
    nodes = [value if isinstance(value, DataNode) else constant(value) for value in inputs]
    mapped = Mapped(function, [it or "" for it in layouts + [""] * num_outputs][:num_outputs], batch_processing)
    outputs = add(mapped, [node.cpu() for node in nodes], num_outputs, "cpu")
    if (device or max((node.device for node in nodes), default="cpu")) == "gpu":
        outputs = [output.gpu() for output in outputs]
    return outputs[0] if num_outputs == 1 else outputs


def _capsule(array: Any) -> Any:
    return array.__dlpack__()


def dl_tensor_python_function(
    *inputs: Any,
    function: Callable[..., Any],
    batch_processing: bool = True,
    synchronize_stream: bool = True,
    **rest: Any,
) -> Any:
    """As `python_function`, with DLPack capsules of host memory in place of arrays, and on batches by default."""
    return python_function(*inputs, function=Converting(function, _capsule), batch_processing=batch_processing, **rest)

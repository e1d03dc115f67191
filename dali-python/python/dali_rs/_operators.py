"""A Python function for each of the engine's operators."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from math import isfinite
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from dali_rs import _devices, _graph, _native, _paths
from dali_rs._arrays import to_array
from dali_rs._graph import DataNode
from dali_rs._legacy import left_out, spellings
from dali_rs._ragged import mark_by_operator
from dali_rs.tensors import Tensor, TensorList, TensorListCPU

SCHEMAS: dict[str, Any] = {
    schema["name"]: schema for schema in json.loads(_native.schemas()) if not schema["name"].startswith("conditional.")
}
_ARGUMENTS = {name: {it["name"]: it for it in schema["arguments"]} for name, schema in SCHEMAS.items()}

#: These only tune DALI's internals, so they are accepted and do nothing.
_TUNING = frozenset(
    """additional_decode_surfaces affine build_index bytes_per_sample_hint cache_batch_copy cache_debug
    cache_header_information cache_objects cache_size cache_threshold cache_type device_memory_padding
    device_memory_padding_jpeg2k dont_use_mmap host_memory_padding host_memory_padding_jpeg2k hw_decoder_load
    hybrid_huffman_threshold index_path index_paths initial_fill jpeg_fancy_upsampling lazy_init memory_stats
    minibatch_size preallocate_height_hint preallocate_width_hint prefetch_queue_depth preserve read_ahead
    register_buffers seed skip_cached_images skip_vfr_check split_stages temp_buffer_hint tensor_init_bytes
    use_chunk_allocator use_fast_idct use_o_direct""".split()
)


def plain(value: Any) -> Any:
    """A constant argument as a pipeline file has it."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, np.longdouble | Decimal | Fraction):
        return plain(float(value))
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        raise TypeError("a set has no order that all processes share; sort it")
    if isinstance(value, Iterable):
        return [plain(item) for item in value]
    raise TypeError(f"expected numbers, text or paths, but got {type(value).__name__}")


def plain_arguments(operator: str, arguments: dict[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for key, value in arguments.items():
        try:
            converted |= {} if value is None else {key: plain(value)}
        except TypeError as error:
            raise TypeError(f"{operator}: `{key}`: {error}") from None
    return converted


def _constant(value: Any) -> Any:
    # Anything else may be a value for each sample, or an iterator that can be read only once.
    if not isinstance(value, Enum | np.ndarray | np.generic | np.dtype | type):
        raise TypeError
    return plain(value)


#: What a `_native.Call` needs.
PACKAGE = SimpleNamespace(
    batch_type=TensorListCPU, new_object=object.__new__, array_type=np.ndarray, as_array=np.asarray, plain=_constant
)


def is_random(name: str) -> bool:
    return "seed" in _ARGUMENTS[name]


def _is_broadcast(name: str, key: str, value: Any) -> bool:
    """Whether it is an array whose shape matters, which a constant in a pipeline file does not keep."""
    return name == "normalize" and key in ("mean", "stddev") and any(it != 1 for it in np.shape(value)[:-1])


def _for_each_set(name: str, inputs: Sequence[Any], arguments: dict[str, Any]) -> Any:
    """An input that is a list of nodes gives a list for each output."""
    lists = [value if _is_set(value) else [value] for value in inputs]
    count = max(map(len, lists))
    if any(len(values) not in (1, count) for values in lists):
        raise ValueError(f"{name}: lists of inputs must have one length, but have {list(map(len, lists))}")
    results = [invoke(name, [values[at % len(values)] for values in lists], arguments) for at in range(count)]
    if count == 1 or not isinstance(results[0], list):
        return results[0] if count == 1 else results
    return [list(alike) for alike in zip(*results, strict=True)]


def _is_set(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, DataNode) for item in value)


def _split(name: str, arguments: dict[str, Any], is_eager: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The constants, and the values for each sample."""
    constants, per_sample = {}, {}
    for key, value in arguments.items():
        if key in _TUNING and key not in _ARGUMENTS[name]:
            continue
        if _is_set(value):
            raise TypeError(f"{name}: `{key}` is a list with nodes in it; join them with `fn.stack`")
        if hasattr(value, "_number") and (is_eager or not _ARGUMENTS[name].get(key, {}).get("per_sample")):
            value = value._number
        if isinstance(value, DataNode | TensorList | Tensor) or _is_broadcast(name, key, value):
            per_sample[key] = value
        else:
            constants[key] = value
    return plain_arguments(name, constants), per_sample


def invoke(
    name: str, inputs: Sequence[Any], arguments: dict[str, Any], generator: _native.Generator | None = None
) -> Any:
    """Adds the operator to the graph, or runs it at once if it is given a batch or a generator."""
    if isinstance(features := arguments.get("features"), dict):
        listed = invoke(name, inputs, arguments | {"features": [f"{key}:{it}" for key, it in features.items()]})
        return dict(zip(features, listed if isinstance(listed, list) else [listed], strict=True))
    if any(map(_is_set, inputs)):
        return _for_each_set(name, inputs, arguments)
    arguments = spellings.modern_arguments(name, _ARGUMENTS[name], arguments)
    if name == "readers.coco" and "masks" in arguments:
        return spellings.with_old_masks(lambda it: invoke(name, inputs, it), arguments.pop("masks"), arguments)
    is_eager = generator is not None or any(isinstance(value, TensorList) for value in (*inputs, *arguments.values()))
    if is_eager:
        inputs = [getattr(value, "_number", value) for value in inputs]
    elif name == "batch_permutation" and not inputs:
        inputs = [branch.choice for branch in _graph.context.branches[-1:]]
    device, label, batch_size = (
        arguments.pop("device", None),
        arguments.pop("name", None),
        arguments.pop("batch_size", 1) if is_eager else 1,
    )
    if device not in (None, "cpu", "gpu", "mixed"):
        raise ValueError(f"{name}: `device` must be 'cpu', 'gpu' or 'mixed', but is {device!r}")
    constants, per_sample = _split(name, arguments, is_eager)
    values = [*inputs, *per_sample.values()]
    if is_eager and any(isinstance(value, DataNode) for value in values):
        raise TypeError(f"{name}: nodes of a graph and batches cannot be mixed")
    # A decoder reads its bytes on the host, wherever its output goes.
    input_device = (
        "cpu" if device and name.startswith(("decoders.", "io.")) else device and device.replace("mixed", "gpu")
    )

    decodes_images, is_for_gpu = name.startswith("decoders.image"), device in ("mixed", "gpu")

    outputs: list[Any]
    if is_eager:
        operator = _native.Operator(name, json.dumps(constants), {key: _operand(it) for key, it in per_sample.items()})
        moved = [_on(value, input_device) if isinstance(value, TensorList) else value for value in inputs]
        target = _devices.chosen(None) if decodes_images and is_for_gpu else None
        batches = _native.run_eagerly(operator, [_operand(value) for value in moved], generator, batch_size, target)
        outputs = [TensorList(batch) for batch in batches]
    else:
        stand_ins = dict.fromkeys(per_sample, to_array(0))
        count = _native.Operator(name, json.dumps(constants), stand_ins).output_count(len(inputs))
        nodes = [value if isinstance(value, DataNode) else _graph.constant(value) for value in values]
        nodes[: len(inputs)] = [_on(node, input_device) for node in nodes[: len(inputs)]]
        place = max((node.device for node in nodes[: len(inputs)]), default="cpu")
        directory = _paths.working_directory() if name.startswith("readers.") else None
        is_held = decodes_images and not is_for_gpu and place == "cpu"
        declared = _graph.Declared(name, constants, list(per_sample), label, directory, is_held)
        outputs = _graph.add(declared, nodes, count, place)
        mark_by_operator(name, nodes[: len(inputs)], outputs)
        if name == "dump_image" and _graph.context.pipelines:
            _graph.keep(outputs[0])
    outputs = [_on(output, device) for output in outputs]
    return outputs[0] if len(outputs) == 1 else outputs


def _on(value: Any, device: str | None) -> Any:
    return value if device is None else value.cpu() if device == "cpu" else value.gpu()


def _operand(value: Any) -> Any:
    return value._batch if isinstance(value, TensorList) else to_array(value)


def docstring(name: str) -> str:
    lines = [SCHEMAS[name]["doc"].split("```")[0].strip(), ""]
    for it in SCHEMAS[name]["arguments"]:
        remarks = ("; per sample" if it["per_sample"] else "") + (f"; default {it['default']}" if it["default"] else "")
        lines += [f"{it['name']} ({it['kind']}{remarks})", *(f"    {line}" for line in it["doc"].splitlines())]
    return "\n".join(lines).strip()


def function(name: str) -> Callable[..., Any]:
    def general(*inputs: Any, **arguments: Any) -> Any:
        return invoke(name, inputs, arguments)

    quick = _native.Call(name, PACKAGE, general, None, False, None)

    def call(*inputs: Any, **arguments: Any) -> Any:
        if inputs and type(inputs[0]) is TensorListCPU:
            return quick(*inputs, **arguments)
        return invoke(name, inputs, arguments)

    call.__name__ = call.__qualname__ = name.rpartition(".")[2]
    call.__doc__ = docstring(name)
    return call


def class_name(name: str) -> str:
    """`readers.file` becomes `readers.File`."""
    family, dot, last = name.rpartition(".")
    odd = {word.lower(): word for word in "BBox COCO DL MFCC MXNet RMS ROI SSD TFRecord".split()}
    return family + dot + "".join(odd.get(word, word.title()) for word in last.split("_"))


def with_old_names(functions: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    known = {old: new for old, (_, new) in spellings.OPERATORS.items() if new in functions}
    return functions | {old: spellings.old_function(old, functions[new]) for old, new in known.items()}


def publish(root: str, members: dict[str, Any]) -> None:
    """Puts each member under its dotted name in the module `root`, making the modules between."""

    def module(name: str) -> ModuleType:
        if name not in sys.modules:
            parent, _, last = name.rpartition(".")
            setattr(module(parent), last, sys.modules.setdefault(name, ModuleType(name)))
        found = sys.modules[name]

        def missing(attribute: str) -> Any:
            raise AttributeError(left_out.refusal(f"{name}.{attribute}"))

        vars(found).update(__getattr__=missing, __path__=[])
        return found

    for name, member in members.items():
        owner, _, last = f"{root}.{name}".rpartition(".")
        setattr(module(owner), last, member)
        # Pickle finds a function or a class by these.
        if getattr(member, "__module__", "") in (__name__, root):
            member.__module__ = owner

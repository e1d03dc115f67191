"""Between the user's PIL images, arrays, tensors and nodes, and items."""

import copy
import math
import sys
from typing import Any

import numpy as np

from dali_rs._graph import DataNode, Declared, Move
from dali_rs._sources import Fed, Pulled
from dali_rs.tensors import TensorList
from dali_rs.transforms._items import Points, Raster, known
from dali_rs.transforms._numbers import call

_FORMATS = ("XYXY", "XYWH", "CXCYWH")
#: These give the type, layout and channels of their first input, unless they have a `dtype`.
_KEEPING = frozenset(
    """auto_augment brightness brightness_contrast clahe color_jitter color_twist conditional.merge conditional.select
    contrast copy crop flip gaussian_blur hsv hsv_shift hue pad paste rand_augment random_resized_crop resize
    resize_crop_mirror rotate saturation slice timm_rand_augment trivial_augment warp_affine warp_perspective cast
    """.split()
)


def kind_of(value: Any) -> str | None:
    """The form of an item, or None for anything else. A bare "array", "tensor" or "node" may be no image."""
    if isinstance(value, DataNode):
        item = getattr(value, "_item", None)
        return "node" if item is None else item.form if isinstance(item, Raster) else "points"
    if isinstance(value, np.ndarray):
        return "array" if value.ndim in (2, 3) and value.dtype.kind in "biuf" else None
    if isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        return "PIL"
    if not isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return None
    names = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("torchvision.tv_tensors")}
    if names & {"BoundingBoxes", "KeyPoints"}:
        return "points"
    return next(iter(names & {"Image", "Mask", "Video"}), "tensor" if getattr(value, "ndim", 0) >= 2 else None)


def box_format(given: Any) -> str:
    if (name := str(getattr(given, "value", given)).upper()) not in _FORMATS:
        raise ValueError(f"a box's format must be one of {', '.join(_FORMATS)}, but is {given!r}")
    return name


def _inferred(node: DataNode) -> Raster:
    """What a node's operators tell of it. Otherwise it is taken to have its channels last."""
    if isinstance(item := getattr(node, "_item", None), Raster):
        return item.but(data=node)
    action, inputs = node._call.action, node._call.inputs
    name, constants = (action.name, action.constants) if isinstance(action, Declared) else ("", {})
    found = Raster(node, "HWC", "PIL", None, None, None)
    if isinstance(action, Move) or name in _KEEPING or name == "crop_mirror_normalize":
        found = _inferred(inputs[0]).but(data=node, size=None)
        found = found.but(dtype=constants.get("dtype", found.dtype))
        if name == "crop_mirror_normalize":
            layout = constants.get("output_layout", "CHW") or found.layout
            found = found.but(dtype=constants.get("dtype", "float32"), layout=layout, channels=None)
    elif name.startswith("decoders.image") and constants.get("output_type") != "any_data":
        found = found.but(dtype="uint8", channels=1 if constants.get("output_type") == "gray" else 3)
    elif name in ("decoders.video", "readers.video", "readers.video_resize", "readers.sequence"):
        found = found.but(dtype="uint8", layout="FHWC")
    elif isinstance(action, Fed):
        found = found.but(dtype=action.dtype, layout=action.layout or "HWC")
    elif isinstance(action, Pulled):
        found = found.but(dtype=action.dtypes[node._output], layout=action.layouts[node._output] or "HWC")
    if found.form in ("PIL", "array"):
        is_planar = found.layout.endswith("CHW")
        return found.but(form="tensor" if is_planar else "array" if found.is_float or "F" in found.layout else "PIL")
    return found


def _of_tensor(tensor: Any, form: str) -> Raster:
    if tensor.requires_grad:
        raise ValueError("transforms give no gradients; pass `tensor.detach()`")
    tensor, axes = tensor.as_subclass(sys.modules["torch"].Tensor), 2 if form == "Mask" or tensor.ndim == 2 else 3
    outer, own, layout = tuple(tensor.shape[:-axes]), tensor.shape[-axes:], "CHW"[-axes:]
    if outer:
        tensor, layout = tensor.reshape(math.prod(outer), *own), "F" + layout
    if axes == 3 and not tensor.is_contiguous():
        tensor, layout = tensor.movedim(-3, -1), layout[:-3] + "HWC"
    dense = tensor.contiguous()
    data = TensorList([dense if dense.is_cuda else dense.numpy()], layout, copy=False)
    channels = own[0] if axes == 3 else 1
    return Raster(data, layout, form, data.dtype.value, channels, (own[-2], own[-1]), outer)


def item_of(value: Any, kind: str) -> Raster | Points:
    if isinstance(value, DataNode):
        return value._item.but(data=value) if kind == "points" else _inferred(value)  # type: ignore[attr-defined]
    if kind == "points":
        layout = box_format(value.format) if hasattr(value, "format") else None
        data = value.as_subclass(sys.modules["torch"].Tensor).cpu().double().numpy()
        return Points(data, layout, tuple(value.canvas_size), value, getattr(value, "clamping_mode", "soft"))
    if kind not in ("PIL", "array"):
        return _of_tensor(value, kind)
    array = np.asarray(value)
    is_flat = array.ndim == 2
    # Pillow's true bits are 255.
    array = np.ascontiguousarray(array.view(np.uint8) != 0 if array.dtype == bool else array, array.dtype.name)
    data = TensorList([array[..., None] if is_flat else array], "HWC", copy=False)
    mode = (value.mode, value.getpalette()) if kind == "PIL" else None
    return Raster(data, "HWC", kind, array.dtype.name, 1 if is_flat else array.shape[2], array.shape[:2], is_flat, mode)


def tagged(item: Raster | Points) -> DataNode:
    """Its node, which tells later transforms what it is."""
    node = copy.copy(item.data)
    vars(node)["_item"] = item.but(data=None)
    return node  # type: ignore[no-any-return]


def _as_pil(array: Any, mode: tuple[str, Any] | None) -> Any:
    from PIL import Image

    if mode and array.dtype == np.uint8 and Image.getmodebands(mode[0]) == array.shape[2]:
        image = Image.frombytes(mode[0], array.shape[1::-1], array)
        if mode[1]:
            image.putpalette(mode[1])
        return image
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)


def value_of(item: Raster | Points) -> Any:
    item = item.finished() if isinstance(item, Raster) else item
    if isinstance(item.data, DataNode):
        return tagged(item)
    if isinstance(item, Raster) and item.form == "PIL":
        return _as_pil(item.data.as_cpu().at(0), item.mode)
    if isinstance(item, Raster) and item.form == "array":
        array = item.data.at(0)
        return array[..., 0] if item.outer and array.shape[2] == 1 else array
    import torch

    if isinstance(item, Points):
        tensor = torch.from_numpy(np.array(item.data))
        tensor = tensor.float() if item.model is None else tensor.to(item.model.device, item.model.dtype)
        size = known(item.size or (0, 0))
        if item.format is None:
            return tv_tensors().KeyPoints(tensor, canvas_size=size)
        boxes = tv_tensors().BoundingBoxes(tensor, format=item.format, canvas_size=size)
        boxes.clamping_mode = item.clamping
        return boxes
    tensor = torch.from_dlpack(item.data[0])
    if isinstance(item.outer, tuple) and len(item.outer) > 1:
        tensor = tensor.reshape(*item.outer, *tensor.shape[1:])
    try:
        return tensor if item.form == "tensor" else getattr(tv_tensors(), item.form)(tensor)
    except ImportError:
        return tensor


def tv_tensors() -> Any:
    from torchvision import tv_tensors

    return tv_tensors


def Mask(data: Any, *, layout: str = "HWC") -> Any:
    """Marks a node as a mask, whose values are never mixed. A mask for each object has `layout="FHW"`.

    Other data becomes torchvision's `Mask`.
    """
    if not isinstance(data, DataNode):
        return tv_tensors().Mask(data)
    data = data if layout == "HWC" else call("reshape", data, layout=layout)
    return tagged(Raster(data, layout, "Mask", None, None, None))


def BoundingBoxes(data: Any, *, format: Any, canvas_size: tuple[int, int] | None = None) -> Any:
    """Marks a node as boxes of shape `[n, 4]`, in pixels. Other data becomes torchvision's `BoundingBoxes`."""
    if isinstance(data, DataNode):
        return tagged(Points(data.cpu(), box_format(format), canvas_size))
    return tv_tensors().BoundingBoxes(data, format=box_format(format), canvas_size=canvas_size)


def KeyPoints(data: Any, *, canvas_size: tuple[int, int] | None = None) -> Any:
    """Marks a node as points of shape `[..., 2]`, in pixels. Other data becomes torchvision's `KeyPoints`."""
    if isinstance(data, DataNode):
        return tagged(Points(data.cpu(), None, canvas_size))
    return tv_tensors().KeyPoints(data, canvas_size=canvas_size)

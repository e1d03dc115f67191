"""Changes of type and scale."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dali_rs._operators import plain
from dali_rs.transforms._base import Native, Transform, for_item
from dali_rs.transforms._coloring import computed, type_of
from dali_rs.transforms._forms import value_of
from dali_rs.transforms._items import Points, Raster, Scaling
from dali_rs.transforms._numbers import call, floor, vector
from dali_rs.transforms._sample import Sample


def _as_tensor(item: Raster, form: str) -> Raster:
    return item if item.is_tensor else item.but(form=form, outer=None, mode=None)


def to_image(sample: Sample) -> Sample:
    """A tensor with its channels first, as torchvision's `Image`."""
    return sample.images(lambda it: it.but(form="Image") if it.form == "tensor" else _as_tensor(it, "Image"))


def pil_to_tensor(sample: Sample) -> Sample:
    """A plain tensor with its channels first, and the same values."""
    return sample.images(lambda it: _as_tensor(it, "tensor"))


def to_tensor(sample: Sample) -> Sample:
    """A plain tensor with its channels first. Bytes become `float32` from 0 to 1."""

    def change(item: Raster) -> Raster:
        if item.is_tensor or item.dtype not in ("uint8", None):
            return _as_tensor(item, "tensor")
        return _converted(_as_tensor(item, "tensor"), "float32", True)

    return sample.images(change)


def to_pil_image(sample: Sample, mode: str | None = None) -> Sample:
    """A PIL image. Floats go from 0 to 1."""

    def change(item: Raster) -> Raster:
        item = computed(item, lambda data: data * 255.0, "uint8") if item.is_float and mode != "F" else item
        if item.layout == "HW":
            item = item.but(data=call("expand_dims", item.data, axes=[2], new_axis_names="C"), layout="HWC")
        return item if item.form == "PIL" else item.but(form="PIL", outer=None, mode=(mode, None) if mode else None)

    return sample.images(change)


def _converted(item: Raster, dtype: str, scales: bool) -> Raster:
    if dtype == item.dtype:
        return item
    if dtype not in np.sctypeDict:
        raise ValueError(f"the type {dtype} is not supported; convert the batch with `.to`")
    if dtype in ("float16", "float32") and not item.is_mask:
        return item.but(dtype=dtype, scaling=item.scaling or Scaling(scales))
    if item.is_mask and not item.is_float:
        return item.made().but(data=call("cast", item.made().data, dtype=dtype), dtype=dtype)
    is_float = dtype.startswith("float")
    if not scales or item.is_mask or (item.is_float and is_float):
        return computed(item, lambda data: data, dtype)
    if is_float:
        return computed(item, lambda data: call("cast", data, dtype=dtype) / np.iinfo(type_of(item)).max, dtype)
    levels = np.iinfo(dtype).max + 1.0
    factor = levels - 1e-3 if item.is_float else levels / (np.iinfo(type_of(item)).max + 1.0)
    return computed(item, lambda data: data * factor, dtype)


def to_dtype(sample: Sample, dtype: Any = "float32", scale: bool = False) -> Sample:
    """With `scale`, white stays white. A dict by the classes of `tv_tensors` and "others" reaches masks and boxes."""

    def change(item: Raster | Points) -> Raster | Points:
        is_image = isinstance(item, Raster) and not item.is_mask
        if (wanted := for_item(dtype, item, ...) if isinstance(dtype, Mapping) or is_image else None) is ...:
            raise ValueError("`dtype` lacks an entry for one of the inputs; add one, or 'others': None")
        if wanted is None or (isinstance(item, Raster) and item.form == "PIL" and not sample.draws.is_graph):
            return item
        if isinstance(item, Raster):
            return _converted(item.but(form="array") if item.form == "PIL" else item, plain(wanted), scale)
        if item.model is None:
            return item.but(data=call("cast", item.data, dtype=plain(wanted)))
        return item.but(model=item.model.to(wanted))

    return sample.each(Raster | Points, change)


def normalize(sample: Sample, mean: Any, std: Any, inplace: bool = False) -> Sample:
    """Subtracts each channel's `mean` from floats, and divides by its `std`."""
    means, stds = (np.ravel(np.asarray(plain(it), float)) for it in (mean, std))
    if not stds.all():
        raise ValueError(f"`std` must have no 0, but is {std!r}")

    def change(item: Raster) -> Raster:
        if item.dtype and not item.is_float:
            raise TypeError(f"Normalize takes floats, but got {item.dtype}; put `ToTensor` or `ToDtype` before it")
        old = item.scaling or Scaling(False)
        new = Scaling(old.is_to_unit, tuple((means * old.std + old.mean).tolist()), tuple((stds * old.std).tolist()))
        return item.but(scaling=new, dtype=item.dtype or "float32")

    return sample.images(change)


class ToImage(Native):
    """A tensor with its channels first, as torchvision's `Image`."""

    _apply = staticmethod(to_image)


class PILToTensor(Native):
    """A plain tensor with its channels first, and the same values."""

    _apply = staticmethod(pil_to_tensor)


class ToTensor(Native):
    """A plain tensor with its channels first. Bytes become `float32` from 0 to 1."""

    _apply = staticmethod(to_tensor)


class ToPILImage(Native):
    """A PIL image. Floats go from 0 to 1."""

    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode

    def _apply(self, sample: Sample) -> Sample:
        return to_pil_image(sample, self.mode)


class ToPureTensor(Native):
    """Plain tensors in place of torchvision's classes."""

    def _apply(self, sample: Sample) -> Sample:
        def bare(item: Raster | Points) -> Any:
            if isinstance(item, Raster) and not item.is_mask:
                return item.but(form="tensor") if item.is_tensor else item
            value = value_of(item)
            return value if sample.draws.is_graph else value.as_subclass(sys.modules["torch"].Tensor)

        return sample.each(Raster | Points, bare)


class ToDtype(Native):
    """With `scale`, white stays white. A dict by the classes of `tv_tensors` and "others" reaches masks and boxes."""

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        self.dtype, self.scale = dtype, scale

    def _apply(self, sample: Sample) -> Sample:
        return to_dtype(sample, self.dtype, self.scale)


class ConvertImageDtype(ToDtype):
    """`ToDtype`, with `scale`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__(dtype, True)


class Normalize(Native):
    """Subtracts each channel's `mean` from floats, and divides by its `std`."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        self.mean, self.std = plain(mean), plain(std)

    def _apply(self, sample: Sample) -> Sample:
        return normalize(sample, self.mean, self.std)


class LinearTransformation(Transform):
    """Flattens an image, subtracts `mean_vector` and multiplies by the matrix, as for whitening. It runs in Python."""

    def __init__(self, transformation_matrix: Any, mean_vector: Any) -> None:
        self.transformation_matrix, self.mean_vector = transformation_matrix, mean_vector

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        flat = inpt.reshape(-1, len(self.mean_vector)) - self.mean_vector
        return (flat @ self.transformation_matrix).reshape(inpt.shape)


class UniformTemporalSubsample(Native):
    """Takes `num_samples` evenly spaced frames of a video, with its first and its last."""

    def __init__(self, num_samples: int) -> None:
        self.num_samples = num_samples

    def _apply(self, sample: Sample) -> Sample:
        def change(item: Raster) -> Raster:
            if not item.layout.startswith("F") or len(item.outer or ()) > 1:
                raise TypeError("UniformTemporalSubsample takes one video, with its frames on the first axis")
            last = (item.outer[0] if item.outer else call("shapes", item.data).cpu()[0]) - 1
            frames = [floor(last * at / max(self.num_samples - 1, 1)) for at in range(self.num_samples)]
            data = call("sequence_rearrange", item.data, new_order=vector(frames, "int32"))
            return item.but(data=data, outer=item.outer and (self.num_samples,))

        return sample.images(change)

"""What all transforms have, and the ways to read their arguments."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from dali_rs import _structure
from dali_rs.transforms import _foreign
from dali_rs.transforms._forms import value_of
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._numbers import has_node
from dali_rs.transforms._sample import Sample


class InterpolationMode(Enum):
    """The filters. torchvision's and Pillow's constants serve too."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"


class Transform:
    """The base of your own transforms, which run in Python. Override `forward`, or `transform` and `make_params`."""

    def __call__(self, *inputs: Any) -> Any:
        nest = inputs if len(inputs) != 1 else inputs[0]
        if not is_native(self) and has_node(*_structure.flatten(nest, lambda _: False)[1]):
            return _foreign.run(self, Sample.of(nest), len(inputs) > 1).given()
        return self.forward(*inputs)

    def forward(self, *inputs: Any) -> Any:
        sample = Sample.of(inputs if len(inputs) > 1 else inputs[0])
        values = {place: value_of(it) for place, it in enumerate(sample.leaves) if isinstance(it, Raster | Points)}
        params = self.make_params(list(values.values()))
        changed = [self.transform(values[at], params) if at in values else it for at, it in enumerate(sample.leaves)]
        return _structure.fill(sample.structure, changed)

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """What is drawn once for all the images, masks, boxes and keypoints of a call."""
        return {}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        """One of those, changed."""
        raise NotImplementedError(f"{type(self).__name__} has neither `transform` nor `forward`")

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({shown})"


class Native(Transform):
    """One that is made of operators."""

    def forward(self, *inputs: Any) -> Any:
        if not inputs:
            raise TypeError(f"{type(self).__name__} needs an input")
        sample = Sample.of(inputs if len(inputs) > 1 else inputs[0])
        return self._applied(sample, len(inputs) > 1).given()

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        """`spreads` is whether another's callable takes the sample's parts as its arguments."""
        return self._apply(sample)

    def _apply(self, sample: Sample) -> Sample:
        raise NotImplementedError


class Sometimes(Native):
    """One that is applied with the probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: `p` must be from 0 to 1, but is {p}")
        self.p = p

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return sample.maybe(self.p, self._apply)


def is_native(transform: Any) -> bool:
    kind = type(transform)
    return isinstance(transform, Native) and kind.forward is Native.forward and kind.__call__ is Transform.__call__


def applied(transform: Callable[..., Any], sample: Sample, spreads: bool) -> Sample:
    if isinstance(transform, Native) and is_native(transform):
        return transform._applied(sample, spreads)
    return _foreign.run(transform, sample, spreads)


def filter_of(mode: Any) -> InterpolationMode:
    pillow = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
    value = getattr(mode, "value", mode)
    try:
        return InterpolationMode(pillow.get(value, value))
    except ValueError:
        known = ", ".join(it.name for it in InterpolationMode)
        raise ValueError(f"`interpolation` must be one of {known}, but is {mode!r}") from None


def pair(name: str, value: Any) -> tuple[Any, Any]:
    values = [value] if isinstance(value, numbers.Number) else list(value)
    if len(values) not in (1, 2):
        raise ValueError(f"`{name}` must be one number or two, but is {value!r}")
    return values[0], values[-1]


def extents(name: str, value: Any) -> tuple[int, int]:
    height, width = map(int, pair(name, value))
    if min(height, width) < 1:
        raise ValueError(f"`{name}` must be positive, but is {value!r}")
    return height, width


def span(name: str, value: Any, centre: float = 0.0) -> tuple[float, float]:
    """`(low, high)`, or one number for so far to each side."""
    low, high = (centre - float(value), centre + float(value)) if isinstance(value, numbers.Real) else pair(name, value)
    if low > high:
        raise ValueError(f"`{name}` must be a number of 0 or more, or a rising pair, but is {value!r}")
    return float(low), float(high)


def for_item(setting: Any, item: Raster | Points, absent: Any) -> Any:
    """A setting may be a dict, by the classes of `tv_tensors` and "others"."""
    if not isinstance(setting, Mapping):
        return setting
    own = ("BoundingBoxes" if item.format else "KeyPoints") if isinstance(item, Points) else item.form
    by_name = {getattr(key, "__name__", key): value for key, value in setting.items()}
    name = {"PIL": "Image", "array": "ndarray", "tensor": "Tensor"}.get(own, own)
    return by_name.get(name, by_name.get("others", absent))


def fill_of(fill: Any, item: Raster) -> list[float]:
    own = for_item(fill, item, 0)
    values = [float(it) for it in own] if isinstance(own, Sequence) else [float(own or 0)]
    if item.is_mask and len({*values}) > 1:
        raise ValueError(f"a mask's `fill` must be one number, but is {own!r}; pass a dict with one for `Mask`")
    return values[:1] if len({*values}) == 1 else values

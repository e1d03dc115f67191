"""The things that transforms change, apart from the types that they came in."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from dali_rs.transforms._numbers import Size, call, columns, has_node, higher, lower


@dataclass(frozen=True)
class Scaling:
    """A conversion to floats that is yet to be made."""

    is_to_unit: bool
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)


@dataclass(frozen=True, eq=False)
class Raster:
    """An image or a mask. A mirror, a scaling and a change of layout wait, so that one pass makes them all."""

    #: A node, or a batch of one sample.
    data: Any
    #: Of `data`.
    layout: str
    #: What the user sees: "PIL", "array", "tensor", or the name of a class of `tv_tensors`.
    form: str
    #: After the scaling. This and the next two are None where only a run can tell.
    dtype: str | None
    channels: int | None
    size: Size | None
    #: A tensor's axes before the channels, or a mask's before the height. For an array, whether it had two axes.
    outer: Any = None
    #: A PIL image's mode and palette.
    mode: tuple[str, Any] | None = None
    mirror: Any = False
    scaling: Scaling | None = None

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def is_mask(self) -> bool:
        return self.form == "Mask"

    @property
    def is_tensor(self) -> bool:
        return self.form not in ("PIL", "array")

    @property
    def is_float(self) -> bool:
        return (self.dtype or "").startswith("float")

    def made(self, channels_first: bool | None = None) -> Self:
        """With nothing left to wait for, and the channels where they are asked for, or else where they are."""
        layout, data = self.layout, self.data
        if channels_first is not None and not self.is_mask and "C" in layout:
            layout = layout[:-3] + ("CHW" if channels_first else "HWC")
        if self.scaling or (layout != self.layout and self.dtype == "uint8"):
            scaling = self.scaling or Scaling(False)
            numbers = {"unit_range": scaling.is_to_unit, "mean": scaling.mean, "std": scaling.std}
            data = call(
                "crop_mirror_normalize", data, mirror=self.mirror, dtype=self.dtype, output_layout=layout, **numbers
            )
        else:
            if self.mirror is not False:
                data = call("flip", data, horizontal=self.mirror)
            if layout != self.layout:
                data = call("transpose", data, perm=[self.layout.index(axis) for axis in layout])
        return self if data is self.data else self.but(data=data, layout=layout, mirror=False, scaling=None)

    def finished(self) -> Self:
        return self.made(self.is_tensor)

    def measured(self) -> Size:
        if self.size:
            return self.size
        shape = call("shapes", self.data, axis_names="HW", dtype="float32").cpu()
        return shape[0], shape[1]

    def through(self, name: str, *inputs: Any, **arguments: Any) -> Self:
        """After an operator that needs the channels last."""
        ready = self.made(False)
        return ready.but(data=call(name, ready.data, *inputs, **arguments))


@dataclass(frozen=True, eq=False)
class Points:
    """Boxes or keypoints."""

    #: A node, or an array of floats.
    data: Any
    #: Of boxes.
    format: str | None
    size: Size | None
    #: The tensor that they came as.
    model: Any = None
    clamping: str | None = "soft"

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def edges(self) -> list[Any]:
        """Left, top, right and bottom."""
        a, b, c, d = (self.data[:, place] for place in range(4))
        if self.format == "CXCYWH":
            return [a - c / 2, b - d / 2, a + c / 2, b + d / 2]
        return [a, b, a + c, b + d] if self.format == "XYWH" else [a, b, c, d]

    def with_edges(self, left: Any, top: Any, right: Any, bottom: Any) -> Self:
        first = [(left + right) / 2, (top + bottom) / 2] if self.format == "CXCYWH" else [left, top]
        second = [right, bottom] if self.format == "XYXY" else [right - left, bottom - top]
        return self.but(data=columns(first + second))

    def clamped(self, size: Size) -> Self:
        def within(values: Any, axis: int, margin: int) -> Any:
            return lower(higher(values, 0), size[1 - axis % 2] - margin)

        if self.format is None:
            return self.but(data=columns([within(self.data[..., axis], axis, 1) for axis in range(2)]))
        return self.with_edges(*(within(edge, axis, 0) for axis, edge in enumerate(self.edges())))


def known(size: Size) -> Size | None:
    return None if has_node(*size) else (int(size[0]), int(size[1]))

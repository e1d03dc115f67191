"""The geometric changes of a sample, for given parameters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dali_rs.tensors import TensorList
from dali_rs.transforms._base import InterpolationMode, extents, fill_of, filter_of, pair
from dali_rs.transforms._items import Points, Raster, known
from dali_rs.transforms._numbers import (
    Size,
    absolute,
    call,
    ceil,
    columns,
    cos,
    floor,
    has_node,
    least,
    most,
    sin,
    tan,
    vector,
)
from dali_rs.transforms._sample import Sample

BILINEAR, NEAREST = InterpolationMode.BILINEAR, InterpolationMode.NEAREST
_FILTERS = {"bilinear": "linear", "bicubic": "cubic", "lanczos": "lanczos3"}
_BORDERS = {"constant": "constant", "edge": "replicate", "reflect": "reflect_101", "symmetric": "reflect"}
_RADIANS = math.pi / 180

#: Top, left, height and width.
Window = tuple[Any, Any, Any, Any]


def filter_name(item: Raster, mode: InterpolationMode) -> str:
    is_indexed = item.is_mask or (item.mode and item.mode[0] in ("P", "1"))
    return "nn" if is_indexed else _FILTERS.get(mode.value, "nn")


def filter_arguments(item: Raster, mode: InterpolationMode, antialias: Any) -> dict[str, Any] | None:
    """Those of `resize`, unless the pixels are picked or weighted as only PyTorch does it."""
    name, smooths = filter_name(item, mode), bool(antialias) or not item.is_tensor
    if item.is_tensor and (
        (name == "nn" and mode != InterpolationMode.NEAREST_EXACT) or (name == "cubic" and not smooths)
    ):
        return None
    return {"interp_type": name, "antialias": smooths, "trim_filter": name != "nn" or not item.is_tensor}


def _stretch(sample: Sample, window: Window | None, size: Size, mode: InterpolationMode, antialias: Any) -> Sample:
    """`window` lies inside the frame."""
    top, left, height, width = window or (0, 0, *sample.size)

    def pixels(item: Raster) -> Raster:
        item = item.made()
        if arguments := filter_arguments(item, mode, antialias):
            if window:
                arguments |= {"roi_start": vector([top, left]), "roi_end": vector([top + height, left + width])}
            return item.but(data=call("resize", item.data, size=vector(size), **arguments))
        item = crop(Sample(0, (item,), sample.draws), *window).leaves[0] if window else item
        name, across, down = filter_name(item, mode), width / size[1], height / size[0]
        # PyTorch takes the pixel under the output pixel's corner.
        shift = -0.5 if name == "nn" else 0.0
        matrix = vector([across, 0, shift * across, 0, down, shift * down])
        return item.but(data=call("warp_affine", item.data, matrix=matrix, size=vector(size), interp_type=name))

    def point(x: Any, y: Any) -> tuple[Any, Any]:
        return (x - left) * (size[1] / width), (y - top) * (size[0] / height)

    return sample.moved(size, pixels, point, clamps=window is not None)


def resize(
    sample: Sample, size: Any, interpolation: Any = BILINEAR, max_size: int | None = None, antialias: Any = True
) -> Sample:
    """To a height and a width, or with one number to that shorter side, unless the longer would pass `max_size`."""
    mode, sides = filter_of(interpolation), [] if size is None else list(size) if isinstance(size, Sequence) else [size]
    lone = sample.all(Raster)[0] if sample.is_lone_node() else None
    arguments = (lone and filter_arguments(lone, mode, antialias)) or {}
    if len(sides) == 2:
        target: Size = (sides[0], sides[1])
    elif lone and arguments and max_size is None and not lone.size:
        shorter = {"resize_shorter": sides[0], "size_rounding": "truncate", "subpixel_scale": False}
        return sample.images(lambda it: it.through("resize", **shorter, **arguments))
    else:
        height, width = sample.size
        short, long = least(height, width), most(height, width)
        new_short, new_long = (
            (sides[0], floor(sides[0] * long / short)) if sides else (floor(max_size * short / long), max_size)
        )
        if sides and max_size is not None:
            new_short, new_long = least(new_short, floor(max_size * new_short / new_long)), least(new_long, max_size)
        extra = (new_long - new_short) * (width <= height)
        target = (new_short + extra, new_long - extra)
    if arguments:
        return sample.images(lambda it: it.through("resize", size=vector(target), **arguments).but(size=known(target)))
    if not has_node(*target, *sample.size) and tuple(target) == sample.size:
        return sample
    return _stretch(sample, None, target, mode, antialias)


def crop(
    sample: Sample, top: Any, left: Any, height: Any, width: Any, fill: Any = 0, padding_mode: str | None = "constant"
) -> Sample:
    """A window, which may reach outside the frame."""
    if padding_mode is not None and padding_mode not in _BORDERS:
        raise ValueError(f"`padding_mode` must be one of {', '.join(_BORDERS)}, but is {padding_mode!r}")
    window = {"start": vector([top, left], "int32"), "shape": vector([height, width], "int32"), "axis_names": "HW"}

    def pixels(item: Raster) -> Raster:
        item, outside = item.made(), {}
        if padding_mode:
            outside = {
                "out_of_bounds_policy": "pad",
                "border_mode": _BORDERS[padding_mode],
                "fill_values": fill_of(fill, item),
            }
        return item.but(data=call("slice", item.data, **window, **outside))

    return sample.moved((height, width), pixels, lambda x, y: (x - left, y - top))


def resized_crop(
    sample: Sample,
    top: Any,
    left: Any,
    height: Any,
    width: Any,
    size: Any,
    interpolation: Any = BILINEAR,
    antialias: Any = True,
) -> Sample:
    """`crop`, and then `resize`."""
    window = (top, left, height, width)
    if isinstance(size, Sequence) and len(size) == 2 and not has_node(*window, *sample.size):
        if min(top, left, sample.size[0] - top - height, sample.size[1] - left - width) >= 0:
            return _stretch(sample, window, (size[0], size[1]), filter_of(interpolation), antialias)
    return resize(crop(sample, *window), size, interpolation, antialias=antialias)


def _centred(spare: Any) -> Any:
    """Where a window starts. Halves go to the even pixel, or if it is padded towards zero."""
    half = floor(spare / 2)
    is_odd, half_is_odd = spare - 2 * half, half - 2 * floor(half / 2)
    return half + is_odd * most(half_is_odd, (spare < 0) * 1)


def center_crop(sample: Sample, output_size: Any) -> Sample:
    """The window in the middle, padded with 0 if it is the larger."""
    size = extents("size", output_size)
    if sample.is_lone_node():
        return sample.images(
            lambda it: it.through("crop", crop=size, rounding="even", out_of_bounds_policy="pad").but(size=size)
        )
    return crop(sample, _centred(sample.size[0] - size[0]), _centred(sample.size[1] - size[1]), *size)


def margins(padding: Any) -> list[int]:
    """Left, top, right and bottom."""
    values = [int(it) for it in padding] if isinstance(padding, Sequence) else [int(padding)]
    if len(values) not in (1, 2, 4):
        raise ValueError(f"`padding` must be 1, 2 or 4 numbers, but is {padding!r}")
    return values * (4 // len(values))


def pad(sample: Sample, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Sample:
    """By one margin, those across and down, or left, top, right and bottom."""
    (left, top, right, bottom), (height, width) = margins(padding), sample.size
    return crop(sample, -top, -left, height + top + bottom, width + left + right, fill, padding_mode)


def flip(sample: Sample, axis: int, flag: Any = True) -> Sample:
    """Across for `axis` 0, and down for 1, where `flag` is true."""
    if flag is False:
        return sample

    def pixels(item: Raster) -> Raster:
        if axis == 0:
            return item.but(mirror=flag if item.mirror is False else item.mirror != flag)
        item = item.made()
        return item.but(data=call("flip", item.data, horizontal=False, vertical=flag))

    def points(item: Points) -> Points:
        extent = sample.size[1 - axis]
        if item.format is None:
            both = [item.data[..., 0], item.data[..., 1]]
            both[axis] = both[axis] + flag * (extent - 1 - 2 * both[axis])
            return item.but(data=columns(both))
        edges = item.edges()
        shift = flag * (extent - edges[axis] - edges[axis + 2])
        return item.with_edges(*(edge + shift if place % 2 == axis else edge for place, edge in enumerate(edges)))

    return sample.each(Raster, pixels).each(Points, points)


def _warp(sample: Sample, matrix: Sequence[Any], size: Size, interpolation: Any, fill: Any) -> Sample:
    """`matrix` has 2 or 3 rows, and takes the input to the output."""
    mode, entries, is_affine = filter_of(interpolation), vector(matrix), len(matrix) == 6
    if mode == InterpolationMode.LANCZOS:
        raise ValueError("a warp's `interpolation` cannot be LANCZOS")
    common = {"matrix": entries, "inverse_map": False, "size": vector(size), "border_mode": "faded"}

    def pixels(item: Raster) -> Raster:
        name = "warp_affine" if is_affine else "warp_perspective"
        return item.through(name, interp_type=filter_name(item, mode), fill_value=fill_of(fill, item), **common)

    def point(x: Any, y: Any) -> tuple[Any, Any]:
        u, v, *w = (matrix[at] * x + matrix[at + 1] * y + matrix[at + 2] for at in range(0, len(matrix), 3))
        return (u, v) if is_affine else (u / w[0], v / w[0])

    return sample.moved(size, pixels, point)


def _about(linear: Sequence[Any], centre: Sequence[Any], target: Sequence[Any]) -> list[Any]:
    a, b, c, d = linear
    return [a, b, target[0] - a * centre[0] - b * centre[1], c, d, target[1] - c * centre[0] - d * centre[1]]


def affine(
    sample: Sample,
    angle: Any,
    translate: Sequence[Any],
    scale: Any,
    shear: Any,
    interpolation: Any = NEAREST,
    fill: Any = None,
    center: Sequence[float] | None = None,
) -> Sample:
    """Shears, scales and turns clockwise about `center`, and then shifts. Angles are in degrees."""
    (height, width), shears = sample.size, [*shear, 0] if isinstance(shear, Sequence) else [shear, 0]
    across, down = -tan(shears[0] * _RADIANS), -tan(shears[1] * _RADIANS)
    turn_x, turn_y = cos(angle * _RADIANS) * scale, sin(angle * _RADIANS) * scale
    a, c = turn_x - turn_y * down, turn_y + turn_x * down
    centre = center or (width / 2, height / 2)
    target = [centre[0] + translate[0], centre[1] + translate[1]]
    matrix = _about([a, a * across - turn_y, c, c * across + turn_x], centre, target)
    return _warp(sample, matrix, sample.size, interpolation, fill)


def rotate(
    sample: Sample,
    angle: Any,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = None,
) -> Sample:
    """Anticlockwise, in degrees. With `expand`, the frame grows to hold all of it."""
    (height, width), x, y = sample.size, cos(angle * _RADIANS), sin(angle * _RADIANS)
    centre = target = center or (width / 2, height / 2)
    size, is_quarter = sample.size, not has_node(angle) and angle % 90 == 0
    if is_quarter:
        x, y = round(x), round(y)
    if expand:
        spans = absolute(y) * width + absolute(x) * height, absolute(x) * width + absolute(y) * height
        grown = [
            ceil((own + it) / 2 - 1e-4) - floor((own - it) / 2 + 1e-4) for own, it in zip(size, spans, strict=True)
        ]
        size = spans if is_quarter else (grown[0], grown[1])
        centre, target = (width / 2, height / 2), (size[1] / 2, size[0] / 2)
    return _warp(sample, _about([x, y, -y, x], centre, target), size, interpolation, fill)


def onto(corners: Sequence[Sequence[Any]], width: Any = 1, height: Any = 1) -> list[Any]:
    """The matrix that takes a rectangle at the origin onto `corners`, clockwise from the top left."""
    a, b, c, d = corners
    right, below, bulge = ([p[i] - q[i] for i in range(2)] for p, q in [(b, c), (d, c), (a, b)])
    bulge = [bulge[i] - below[i] for i in range(2)]
    area = right[0] * below[1] - right[1] * below[0]
    g, h = (bulge[0] * below[1] - bulge[1] * below[0]) / area, (right[0] * bulge[1] - right[1] * bulge[0]) / area
    rows = [[b[i] * (1 + g) - a[i], d[i] * (1 + h) - a[i], a[i]] for i in range(2)] + [[g, h, 1]]
    return [entry for x, y, one in rows for entry in (x / width, y / height, one)]


def project(sample: Sample, matrix: Sequence[Any], interpolation: Any, fill: Any) -> Sample:
    return _warp(sample, matrix, sample.size, interpolation, fill)


def perspective(
    sample: Sample, startpoints: Any, endpoints: Any, interpolation: Any = BILINEAR, fill: Any = None
) -> Sample:
    """Takes four points to four others."""
    first, second = (np.reshape(onto(np.asarray(it, float).tolist()), (3, 3)) for it in (startpoints, endpoints))
    return project(sample, (second @ np.linalg.inv(first)).ravel().tolist(), interpolation, fill)


def bend(sample: Sample, shifts: Sequence[Any], interpolation: Any, fill: Any) -> Sample:
    """Reads each pixel from `shifts` away, across and down. Points move the other way by their own pixel's shift."""
    mode = filter_of(interpolation)

    def pixels(item: Raster) -> Raster:
        arguments = {"interp": filter_name(item, mode), "border_mode": "faded", "fill_value": fill_of(fill, item)}
        return item.through("remap", *shifts, relative=True, **arguments)

    def looked_up(field: Any, x: Any, y: Any) -> Any:
        if not has_node(field):
            array = field.as_cpu().at(0)
            return array[np.clip(y.astype(int), 0, len(array) - 1), np.clip(x.astype(int), 0, array.shape[1] - 1)]
        maps = (call("reshape", call("cast", it, dtype="float32"), shape=[1, -1]) for it in (x, y))
        found = call("remap", field.cpu(), *maps, interp="nn", border_mode="replicate")
        return call("reshape", found, shape=call("shapes", x))

    return sample.moved(
        sample.size, pixels, lambda x, y: (x - looked_up(shifts[0], x, y), y - looked_up(shifts[1], x, y))
    )


def elastic(sample: Sample, displacement: Any, interpolation: Any = BILINEAR, fill: Any = None) -> Sample:
    """`displacement` has shape `[1, height, width, 2]`, in halves of the width and of the height."""
    field = np.asarray(displacement, np.float32)[0]
    shifts = [field[..., axis] * np.float32(field.shape[1 - axis] / 2) for axis in range(2)]
    if not sample.draws.is_graph and field.shape[:2] != sample.size:
        raise ValueError(f"`displacement` is for the size {field.shape[:2]}, but the sample's is {sample.size}")
    made = [call("copy", it) if sample.draws.is_graph else TensorList([it], "HW") for it in shifts]
    return bend(sample, made, interpolation, fill)


def five_crop(sample: Sample, size: Any) -> list[Sample]:
    """The four corners and the centre."""
    (height, width), own = pair("size", size), sample.size
    corners = [(top, left) for top in (0, own[0] - height) for left in (0, own[1] - width)]
    return [*(crop(sample, *corner, height, width, 0, None) for corner in corners), center_crop(sample, size)]

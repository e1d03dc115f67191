"""Resizes, crops, pads, flips and warps."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dali_rs import _structure
from dali_rs._python_functions import python_function
from dali_rs.tensors import TensorList
from dali_rs.transforms import _moving
from dali_rs.transforms._base import Native, Sometimes, extents, filter_of, pair, span
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._moving import BILINEAR, NEAREST, Window
from dali_rs.transforms._numbers import call, columns, floor, has_node, least, most, vector
from dali_rs.transforms._sample import Sample


class Resize(Native):
    """To a height and a width, or with one number to that shorter side, unless the longer would pass `max_size`."""

    def __init__(
        self, size: Any, interpolation: Any = BILINEAR, max_size: int | None = None, antialias: Any = True
    ) -> None:
        is_pair = isinstance(size, Sequence) and len(size) == 2
        self.size = None if size is None else list(extents("size", size))[: 1 + is_pair]
        if (max_size is None and size is None) or (
            max_size is not None and self.size and (is_pair or max_size <= self.size[0])
        ):
            raise ValueError(f"Resize: `max_size` {max_size} needs a `size` that is None, or one smaller number")
        self.interpolation, self.max_size, self.antialias = filter_of(interpolation), max_size, antialias

    def _apply(self, sample: Sample) -> Sample:
        return _moving.resize(sample, self.size, self.interpolation, self.max_size, self.antialias)


class _Rescaling(Native):
    def __init__(self, interpolation: Any, antialias: Any) -> None:
        self.interpolation, self.antialias = filter_of(interpolation), antialias

    def _scaled(self, sample: Sample, factor: Any) -> Sample:
        # Single precision must not take a whole size for the one below.
        size = [most(floor(extent * factor + 1e-4 * has_node(extent, factor)), 1) for extent in sample.size]
        return _moving.resize(sample, size, self.interpolation, antialias=self.antialias)


class RandomResize(_Rescaling):
    """To a shorter side from `min_size` to below `max_size`."""

    def __init__(self, min_size: int, max_size: int, interpolation: Any = BILINEAR, antialias: Any = True) -> None:
        self.min_size, self.max_size = min_size, max_size
        super().__init__(interpolation, antialias)

    def _apply(self, sample: Sample) -> Sample:
        side = sample.draws.integer(self.min_size, self.max_size - 1)
        return _moving.resize(sample, side, self.interpolation, antialias=self.antialias)


class RandomShortestSize(_Rescaling):
    """To a shorter side that is one of `min_size`, unless the longer would pass `max_size`."""

    def __init__(
        self, min_size: Any, max_size: int | None = None, interpolation: Any = BILINEAR, antialias: Any = True
    ) -> None:
        self.min_size, self.max_size = [min_size] if isinstance(min_size, int) else list(min_size), max_size
        super().__init__(interpolation, antialias)

    def _apply(self, sample: Sample) -> Sample:
        place = sample.draws.choice([1] * len(self.min_size))
        factor = sum((place == at) * side for at, side in enumerate(self.min_size)) / least(*sample.size)
        return self._scaled(
            sample, factor if self.max_size is None else least(factor, self.max_size / most(*sample.size))
        )


class ScaleJitter(_Rescaling):
    """Fits into `target_size`, which is a width and a height, times a random factor."""

    def __init__(
        self, target_size: Any, scale_range: Any = (0.1, 2.0), interpolation: Any = BILINEAR, antialias: Any = True
    ) -> None:
        self.target_size, self.scale_range = extents("target_size", target_size), span("scale_range", scale_range)
        super().__init__(interpolation, antialias)

    def _apply(self, sample: Sample) -> Sample:
        fitting = least(self.target_size[1] / sample.size[0], self.target_size[0] / sample.size[1])
        return self._scaled(sample, fitting * sample.draws.uniform(*self.scale_range))


class RandomResizedCrop(_Rescaling):
    """Resizes a window whose share of the area is in `scale`, and whose width over its height is in `ratio`."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: Any = BILINEAR,
        antialias: Any = True,
    ) -> None:
        self.size, self.scale, self.ratio = extents("size", size), span("scale", scale), span("ratio", ratio)
        if self.scale[1] > 1:
            raise ValueError(f"RandomResizedCrop: `scale` is a share of the area, so at most 1, but is {scale}")
        super().__init__(interpolation, antialias)

    def _drawing(self) -> dict[str, Any]:
        area = [max(share, 1e-9) for share in self.scale]
        return {"random_area": area, "random_aspect_ratio": self.ratio, "center_fallback": True}

    def _window(self, sample: Sample) -> Window:
        shape = vector(sample.size, "int32")
        given = shape if sample.draws.is_graph else TensorList([np.array(shape)])
        start, size = sample.draws.call("random_crop_generator", given, **self._drawing())
        start, size = (it if has_node(it) else it.at(0).tolist() for it in (start, size))
        return start[0], start[1], size[0], size[1]

    @staticmethod
    def get_params(img: Any, scale: Any, ratio: Any) -> Window:
        """A window's top, left, height and width."""
        return RandomResizedCrop(1, scale, ratio)._window(Sample.of(img))

    def _apply(self, sample: Sample) -> Sample:
        filters = sample.is_lone_node() and _moving.filter_arguments(
            sample.all(Raster)[0], self.interpolation, self.antialias
        )
        if filters:
            arguments = filters | self._drawing()
            return sample.images(
                lambda it: it.through("random_resized_crop", size=self.size, **arguments).but(size=self.size)
            )
        return _moving.resized_crop(sample, *self._window(sample), self.size, self.interpolation, self.antialias)


class CenterCrop(Native):
    """The window in the middle, padded with 0 if it is the larger."""

    def __init__(self, size: Any) -> None:
        self.size = extents("size", size)

    def _apply(self, sample: Sample) -> Sample:
        return _moving.center_crop(sample, self.size)


class FiveCrop(CenterCrop):
    """Each image becomes a tuple of its four corners and its centre."""

    def _crops(self, alone: Sample) -> list[Sample]:
        return _moving.five_crop(alone, self.size)

    def _apply(self, sample: Sample) -> Sample:
        if sample.all(Points) or any(it.is_mask for it in sample.all(Raster)):
            raise TypeError(f"{type(self).__name__} takes no masks, boxes or keypoints")
        crops = sample.each(
            Raster, lambda it: tuple(crop.leaves[0] for crop in self._crops(Sample(0, (it,), sample.draws)))
        )
        structure, leaves = _structure.flatten(_structure.fill(crops.structure, crops.leaves), lambda _: False)
        return Sample(structure, tuple(leaves), sample.draws)


class TenCrop(FiveCrop):
    """Those five, and the five of the flipped image."""

    def __init__(self, size: Any, vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.vertical_flip = vertical_flip

    def _crops(self, alone: Sample) -> list[Sample]:
        return super()._crops(alone) + super()._crops(
            _moving.flip(alone, int(self.vertical_flip)).each(Raster, Raster.made)
        )


class Pad(Native):
    """By one margin, those across and down, or left, top, right and bottom."""

    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        self.padding, self.fill, self.padding_mode = _moving.margins(padding), fill, padding_mode

    def _apply(self, sample: Sample) -> Sample:
        return _moving.pad(sample, self.padding, self.fill, self.padding_mode)


class RandomCrop(Native):
    """A window at a random place, after any padding."""

    def __init__(
        self, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0, padding_mode: str = "constant"
    ) -> None:
        self.size, self.padding = extents("size", size), _moving.margins(padding or 0)
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    def _window(self, sample: Sample) -> Window:
        starts = []
        for axis, (extent, wanted) in enumerate(zip(sample.size, self.size, strict=True)):
            before, after = self.padding[1 - axis], self.padding[3 - axis]
            spare = extent + before + after - wanted
            if not self.pad_if_needed and not has_node(spare) and spare < 0:
                raise ValueError(f"RandomCrop: the crop {self.size} is larger than the padded image {sample.size}")
            added = most(-spare, 0) if self.pad_if_needed else 0
            starts.append(sample.draws.integer(0, spare + 2 * added) - before - added)
        return starts[0], starts[1], *self.size

    @staticmethod
    def get_params(img: Any, output_size: Any) -> Window:
        """A window's top, left, height and width."""
        return RandomCrop(output_size)._window(Sample.of(img))

    def _apply(self, sample: Sample) -> Sample:
        pads = self.pad_if_needed or any(self.padding)
        return _moving.crop(sample, *self._window(sample), self.fill, self.padding_mode if pads else None)


class RandomZoomOut(Sometimes):
    """Lays the sample at a random place on a canvas whose sides are `side_range` times its own."""

    def __init__(self, fill: Any = 0, side_range: Any = (1.0, 4.0), p: float = 0.5) -> None:
        self.fill, self.side_range = fill, span("side_range", side_range)
        if self.side_range[0] < 1:
            raise ValueError(f"RandomZoomOut: `side_range` must start at 1 or more, but is {side_range}")
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        factor = sample.draws.uniform(*self.side_range)
        size = [floor(extent * factor) for extent in sample.size]
        top, left = (floor(sample.draws.uniform(0, new - old)) for new, old in zip(size, sample.size, strict=True))
        return _moving.crop(sample, -top, -left, size[0], size[1], self.fill)


class RandomIoUCrop(Native):
    """SSD's crop. Boxes whose centres it leaves out become empty, for `SanitizeBoundingBoxes` to drop."""

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        self.min_scale, self.max_scale, self.trials = min_scale, max_scale, trials
        self.min_aspect_ratio, self.max_aspect_ratio = min_aspect_ratio, max_aspect_ratio
        self.options = list(sampler_options or [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0])

    def _search(self, boxes: Any, size: Any, seed: Any) -> Any:
        """Left, top, width and height, and whether it crops at all."""
        random, frame = np.random.default_rng(int(seed)), np.asarray(size)[::-1]
        centres, areas = (boxes[:, :2] + boxes[:, 2:]) / 2, np.prod(boxes[:, 2:] - boxes[:, :2], 1)
        for overlap in random.choice(self.options, 1000 if len(boxes) else 0):
            if overlap >= 1:
                break
            sizes = np.floor(frame * random.uniform(self.min_scale, self.max_scale, (self.trials, 1, 2))).clip(1)
            starts, ratios = np.floor((frame - sizes) * random.random(sizes.shape)), sizes[:, 0, 0] / sizes[:, 0, 1]
            are_inside = ((starts < centres) & (centres < starts + sizes)).all(2)
            shared = (np.minimum(boxes[:, 2:], starts + sizes) - np.maximum(boxes[:, :2], starts)).clip(0).prod(2)
            is_enough = (are_inside & (shared >= overlap * (areas + sizes.prod(2) - shared))).any(1)
            if (fit := is_enough & (self.min_aspect_ratio <= ratios) & (ratios <= self.max_aspect_ratio)).any():
                return np.array([*starts[fit][0, 0], *sizes[fit][0, 0], 1], np.float32)
        return np.array([0, 0, *frame, 0], np.float32)

    def _apply(self, sample: Sample) -> Sample:
        boxes = [it for it in sample.all(Points) if it.format]
        if len(boxes) != 1:
            raise TypeError(f"RandomIoUCrop needs one set of boxes, but got {len(boxes)}")
        search: Any = (
            functools.partial(python_function, function=self._search) if sample.draws.is_graph else self._search
        )
        found = search(columns(boxes[0].edges()), vector(sample.size), sample.draws.integer(0, 2**24 - 1))
        left, top, width, height, crops = (found[at] if has_node(found) else int(found[at]) for at in range(5))
        a, b, c, d = boxes[0].edges()
        is_inside = (2 * left < a + c) & (a + c < 2 * (left + width)) & (2 * top < b + d) & (b + d < 2 * (top + height))
        is_kept = (is_inside | (crops == 0)) * 1
        cropped = _moving.crop(sample, top, left, height, width)
        return cropped.each(Points, lambda it: it.but(data=it.data * columns([is_kept])) if it.format else it)


class RandomHorizontalFlip(Sometimes):
    """Swaps left and right."""

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return _moving.flip(sample, 0, sample.draws.chance(self.p))


class RandomVerticalFlip(Sometimes):
    """Swaps top and bottom."""

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return _moving.flip(sample, 1, sample.draws.chance(self.p))


class RandomRotation(Native):
    """Anticlockwise, by an angle in `degrees`. With `expand`, the frame grows to hold all of it."""

    def __init__(
        self, degrees: Any, interpolation: Any = NEAREST, expand: bool = False, center: Any = None, fill: Any = 0
    ) -> None:
        self.degrees, self.interpolation = span("degrees", degrees), filter_of(interpolation)
        self.expand, self.center, self.fill = expand, center, fill

    def _apply(self, sample: Sample) -> Sample:
        return _moving.rotate(
            sample, sample.draws.uniform(*self.degrees), self.interpolation, self.expand, self.center, self.fill
        )


class RandomAffine(Native):
    """Shears, scales, turns and shifts. `translate` is the largest shares of the width and of the height."""

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: Any = NEAREST,
        fill: Any = 0,
        center: Any = None,
    ) -> None:
        self.degrees, self.translate = span("degrees", degrees), pair("translate", translate or 0)
        self.scale, is_both = span("scale", scale or (1, 1)), isinstance(shear, Sequence) and len(shear) == 4
        self.shear = (*span("shear", shear[:2] if is_both else shear or 0), *span("shear", shear[2:] if is_both else 0))
        if self.scale[0] <= 0 or not all(0 <= share <= 1 for share in self.translate):
            raise ValueError(f"RandomAffine: `scale` {scale} must be positive, and `translate` {translate} from 0 to 1")
        self.interpolation, self.fill, self.center = filter_of(interpolation), fill, center

    def _apply(self, sample: Sample) -> Sample:
        uniform, reaches = sample.draws.uniform, zip(self.translate, sample.size[::-1], strict=True)
        shift = [floor(uniform(-share, share) * extent + 0.5) for share, extent in reaches]
        angle, scale, shear = (
            uniform(*self.degrees),
            uniform(*self.scale),
            [uniform(*self.shear[:2]), uniform(*self.shear[2:])],
        )
        return _moving.affine(sample, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(Sometimes):
    """Moves each corner in, by up to `distortion_scale` of half the extent."""

    def __init__(
        self, distortion_scale: float = 0.5, p: float = 0.5, interpolation: Any = BILINEAR, fill: Any = 0
    ) -> None:
        if not 0 <= distortion_scale <= 1:
            raise ValueError(f"RandomPerspective: `distortion_scale` must be from 0 to 1, but is {distortion_scale}")
        self.distortion_scale, self.interpolation, self.fill = distortion_scale, filter_of(interpolation), fill
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        def moved(extent: Any, is_far: int) -> Any:
            inward = sample.draws.integer(0, floor(self.distortion_scale * floor(extent / 2)))
            return extent - 1 - inward if is_far else inward

        height, width = sample.size
        # Three corners on whole pixels could lie on one line.
        nudged = [(0, 0, 1e-3), (1, 0, 0), (1, 1, -1e-3), (0, 1, 0)]
        corners = [(moved(width, x) - nudge, moved(height, y) - nudge) for x, y, nudge in nudged]
        return _moving.project(
            sample, _moving.onto(corners, most(width - 1, 1), most(height - 1, 1)), self.interpolation, self.fill
        )


class ElasticTransform(Native):
    """Shifts pixels by `alpha / 2` times noise from -1 to 1 that is blurred by `sigma`."""

    def __init__(self, alpha: Any = 50.0, sigma: Any = 5.0, interpolation: Any = BILINEAR, fill: Any = 0) -> None:
        self.alpha, self.sigma = pair("alpha", alpha), pair("sigma", sigma)
        self.interpolation, self.fill = filter_of(interpolation), fill

    def _apply(self, sample: Sample) -> Sample:
        shifts, shape = [], vector(sample.size, "int32")
        for alpha, sigma in zip(self.alpha, self.sigma, strict=True):
            noise = sample.draws.call("random.uniform", range=[-abs(alpha) / 2, abs(alpha) / 2], shape=shape)
            window = int(8 * sigma + 1) // 2 * 2 + 1
            shifts.append(
                call("gaussian_blur", noise, sigma=self.sigma[::-1], window_size=window) if sigma > 0 else noise
            )
        return _moving.bend(sample, shifts, self.interpolation, self.fill)

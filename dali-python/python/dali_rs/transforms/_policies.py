"""The automatic policies, and erasing."""

import math
from enum import Enum
from typing import Any

from dali_rs.transforms import _coloring, _moving
from dali_rs.transforms._base import Native, Sometimes, fill_of, filter_of, span
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._moving import BILINEAR, NEAREST
from dali_rs.transforms._numbers import call, floor, has_node
from dali_rs.transforms._sample import Sample, Step


class AutoAugmentPolicy(Enum):
    """The data set that a policy was learnt on."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class _Policy(Native):
    def __init__(self, interpolation: Any, fill: Any) -> None:
        self.interpolation, self.fill = filter_of(interpolation), fill

    def _check(self, sample: Sample) -> None:
        if [it.is_mask for it in sample.all(Raster)] != [False] or sample.all(Points):
            raise TypeError(f"{type(self).__name__} takes one image or video, and no masks, boxes or keypoints")

    def _run(self, sample: Sample, name: str, **arguments: Any) -> Sample:
        def change(item: Raster) -> Raster:
            fill = [level * (255 if item.is_float else 1) for level in fill_of(self.fill, item)]
            warps = {"interp_type": _moving.filter_name(item, self.interpolation), "fill_value": fill}
            return _coloring.on_bytes(item, lambda it: _coloring.drawn(it, sample.draws, name, **warps, **arguments))

        self._check(sample)
        return sample.images(change)


class AutoAugment(_Policy):
    """One of 25 learnt pairs of changes."""

    def __init__(
        self, policy: Any = AutoAugmentPolicy.IMAGENET, interpolation: Any = NEAREST, fill: Any = None
    ) -> None:
        self.policy = AutoAugmentPolicy(getattr(policy, "value", policy))
        super().__init__(interpolation, fill)

    def _apply(self, sample: Sample) -> Sample:
        return self._run(sample, "auto_augment", policy=self.policy.value)


class RandAugment(_Policy):
    """`num_ops` of 14 changes, at one magnitude."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = NEAREST,
        fill: Any = None,
    ) -> None:
        self.num_ops, self.magnitude, self.num_magnitude_bins = num_ops, magnitude, num_magnitude_bins
        super().__init__(interpolation, fill)

    def _apply(self, sample: Sample) -> Sample:
        bins = self.num_magnitude_bins
        return self._run(
            sample, "rand_augment", num_ops=self.num_ops, magnitude=self.magnitude, num_magnitude_bins=bins
        )


class TrivialAugmentWide(_Policy):
    """One of 14 changes, at a uniform magnitude."""

    def __init__(self, num_magnitude_bins: int = 31, interpolation: Any = NEAREST, fill: Any = None) -> None:
        self.num_magnitude_bins = num_magnitude_bins
        super().__init__(interpolation, fill)

    def _apply(self, sample: Sample) -> Sample:
        return self._run(sample, "trivial_augment", num_magnitude_bins=self.num_magnitude_bins)


class AugMix(_Policy):
    """A random mean of the image and `mixture_width` chains of changes. A `chain_depth` of -1 is from 1 to 3."""

    def __init__(
        self,
        severity: int = 3,
        mixture_width: int = 3,
        chain_depth: int = -1,
        alpha: float = 1.0,
        all_ops: bool = True,
        interpolation: Any = BILINEAR,
        fill: Any = None,
    ) -> None:
        if not 1 <= severity <= 10:
            raise ValueError(f"AugMix: `severity` must be from 1 to 10, but is {severity}")
        self.severity, self.mixture_width, self.chain_depth = severity, mixture_width, chain_depth
        self.alpha, self.all_ops = alpha, all_ops
        super().__init__(interpolation, fill)

    def _changed(self, sample: Sample) -> Sample:
        level = sample.draws.integer(0, self.severity - 1) / 9
        sign, white = 2 * sample.draws.integer(0, 1) - 1, 1.0 if sample.all(Raster)[0].is_float else 255.0
        lean = 0.3 * sign * level
        lean = (call("math.atan", lean) if has_node(lean) else math.atan(lean)) * (180 / math.pi)

        def warp(shift: tuple[int, int], shear: list[Any]) -> Step:
            def step(it: Sample) -> Sample:
                moved = [on * sign * floor(level * extent / 3) for on, extent in zip(shift, it.size[::-1], strict=True)]
                return _moving.affine(it, 0, moved, 1, shear, self.interpolation, self.fill, [0, 0])

            return step

        def enhancement(adjust: Any) -> Step:
            return lambda it: adjust(it, 1 + 0.9 * sign * level)

        steps: list[Step] = [
            warp((0, 0), [lean, 0]),
            warp((0, 0), [0, lean]),
            warp((1, 0), [0, 0]),
            warp((0, 1), [0, 0]),
        ]
        steps += [
            lambda it: _moving.rotate(it, 30 * sign * level, self.interpolation, fill=self.fill),
            lambda it: _coloring.posterize(it, floor(4.5 - 4 * level)),
            lambda it: _coloring.solarize(it, white * (1 - level)),
            _coloring.autocontrast,
            _coloring.equalize,
        ]
        names = ("brightness", "saturation", "contrast", "sharpness") if self.all_ops else ()
        return sample.one_of(steps + [enhancement(getattr(_coloring, f"adjust_{name}")) for name in names])

    def _chain(self, sample: Sample) -> Sample:
        if self.chain_depth < 1:
            return self._changed(sample).maybe(2 / 3, lambda it: self._changed(it).maybe(1 / 2, self._changed))
        for _ in range(self.chain_depth):
            sample = self._changed(sample)
        return sample

    def _apply(self, sample: Sample) -> Sample:
        self._check(sample)
        sample, share = sample.images(lambda it: it.made(False)), sample.draws.beta(self.alpha, self.alpha)
        mixed, left = sample.all(Raster)[0].data * share, 1 - share
        for later in reversed(range(self.mixture_width)):
            # Breaking pieces off a stick gives Dirichlet's weights.
            weight = left * sample.draws.beta(self.alpha, self.alpha * later) if later else left
            mixed, left = mixed + self._chain(sample).all(Raster)[0].made(False).data * weight, left - weight
        return sample.images(lambda it: _coloring.computed(it, lambda _: mixed))


class RandomErasing(Sometimes):
    """Paints a random rectangle with `value`, which may be "random"."""

    def __init__(
        self,
        p: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0.0,
        inplace: bool = False,
    ) -> None:
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: `value` must be numbers or 'random', but is {value!r}")
        super().__init__(p)
        self.scale, self.ratio, self.value = span("scale", scale), span("ratio", ratio), value

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        paint = {"noise": True} if isinstance(self.value, str) else {"fill_value": self.value}
        arguments = {"probability": self.p, "scale": self.scale, "ratio": self.ratio, **paint}

        def change(item: Raster) -> Raster:
            item = item.finished()
            return item.but(data=sample.draws.call("random_erasing", item.data, **arguments))

        return sample.images(change)

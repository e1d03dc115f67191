"""Transforms of colours, and filters."""

import functools
import numbers
from typing import Any

from dali_rs.transforms import _coloring
from dali_rs.transforms._base import Native, Sometimes, extents, pair, span
from dali_rs.transforms._items import Raster
from dali_rs.transforms._sample import Sample, Step

_ADJUSTERS: dict[str, Any] = {
    name: getattr(_coloring, f"adjust_{name}") for name in ("brightness", "contrast", "saturation", "hue")
}


def _adjusting(name: str, bounds: tuple[float, float]) -> Step:
    return lambda sample: _ADJUSTERS[name](sample, sample.draws.uniform(*bounds))


class ColorJitter(Native):
    """Changes the four in a random order. Each is a range, or how far it may be from no change."""

    def __init__(self, brightness: Any = None, contrast: Any = None, saturation: Any = None, hue: Any = None) -> None:
        self.brightness, self.contrast = self._range("brightness", brightness), self._range("contrast", contrast)
        self.saturation, self.hue = self._range("saturation", saturation), self._range("hue", hue)

    def _range(self, name: str, value: Any) -> tuple[float, float] | None:
        centre, lowest, highest = (0.0, -0.5, 0.5) if name == "hue" else (1.0, 0.0, float("inf"))
        low, high = span(name, value or 0, centre)
        low = max(low, 0.0) if isinstance(value, numbers.Real) and name != "hue" else low
        if low < lowest or high > highest:
            raise ValueError(f"{type(self).__name__}: `{name}` must lie from {lowest} to {highest}, but is {value!r}")
        return None if low == high == centre else (low, high)

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {name: bounds for name in _ADJUSTERS if (bounds := getattr(self, name))}

    def _apply(self, sample: Sample) -> Sample:
        ranges, images = self._ranges(), [it for it in sample.all(Raster) if not it.is_mask]
        if ranges and len(images) == 1 and not images[0].is_float:
            return sample.images(lambda it: _coloring.drawn(it, sample.draws, "color_jitter", **ranges))
        return sample.shuffled([_adjusting(*each) for each in ranges.items()])


class RandomChannelPermutation(Native):
    """Puts the channels into a random order."""

    def _apply(self, sample: Sample) -> Sample:
        return sample.images(lambda it: _coloring.drawn(it, sample.draws, "channel_shuffle"))


class RandomPhotometricDistort(ColorJitter):
    """SSD's changes: each of the four, and a shuffle of the channels, with the probability `p`."""

    def __init__(
        self,
        brightness: Any = (0.875, 1.125),
        contrast: Any = (0.5, 1.5),
        saturation: Any = (0.5, 1.5),
        hue: Any = (-0.05, 0.05),
        p: float = 0.5,
    ) -> None:
        super().__init__(brightness, contrast, saturation, hue)
        self.p = p

    def _in_order(self, names: list[str], sample: Sample) -> Sample:
        ranges = self._ranges()
        for name in filter(ranges.__contains__, names):
            sample = sample.maybe(self.p, _adjusting(name, ranges[name]))
        return sample

    def _apply(self, sample: Sample) -> Sample:
        orders = [["contrast", "saturation", "hue"], ["saturation", "hue", "contrast"]]
        sample = self._in_order(["brightness"], sample).one_of([functools.partial(self._in_order, it) for it in orders])
        return sample.maybe(self.p, RandomChannelPermutation()._apply)


class Grayscale(Native):
    """The luma, in one channel or three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = num_output_channels

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.rgb_to_grayscale(sample, self.num_output_channels)


class RandomGrayscale(Sometimes):
    """The luma, in as many channels as before."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        is_grey = all(it.channels == 1 or it.is_mask for it in sample.all(Raster))
        return sample if is_grey else _coloring.rgb_to_grayscale(sample, 3)


class RGB(Native):
    """One channel becomes three."""

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.grayscale_to_rgb(sample)


class RandomInvert(Sometimes):
    """Subtracts each level from white."""

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.invert(sample)


class RandomAutocontrast(Sometimes):
    """Stretches each channel from black to white."""

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.autocontrast(sample)


class RandomEqualize(Sometimes):
    """Flattens each channel's histogram."""

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.equalize(sample)


class RandomPosterize(Sometimes):
    """Keeps the highest `bits` of each level."""

    def __init__(self, bits: int, p: float = 0.5) -> None:
        self.bits = bits
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.posterize(sample, self.bits)


class RandomSolarize(Sometimes):
    """Inverts the levels from `threshold` up."""

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        self.threshold = threshold
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.solarize(sample, self.threshold)


class RandomAdjustSharpness(Sometimes):
    """0 smooths, 1 changes nothing, and more sharpens."""

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        self.sharpness_factor = sharpness_factor
        super().__init__(p)

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.adjust_sharpness(sample, self.sharpness_factor)


class GaussianBlur(Native):
    """Blurs with a `sigma` from a range. `kernel_size` is odd, or a width and a height."""

    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        self.kernel_size, self.sigma = extents("kernel_size", kernel_size), span("sigma", pair("sigma", sigma))
        if self.sigma[0] <= 0 or not all(it % 2 for it in self.kernel_size):
            raise ValueError(f"GaussianBlur: `kernel_size` {kernel_size} must be odd, and `sigma` {sigma} positive")

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.gaussian_blur(sample, self.kernel_size, sample.draws.uniform(*self.sigma))


class GaussianNoise(Native):
    """Adds normal noise. `mean` and `sigma` are shares of white, and bytes always saturate."""

    def __init__(self, mean: float = 0.0, sigma: float = 0.1, clip: bool = True) -> None:
        self.mean, self.sigma, self.clip = mean, sigma, clip

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.gaussian_noise(sample, self.mean, self.sigma, self.clip)


class JPEG(Native):
    """What JPEG makes of it, at a quality or at one from a range."""

    def __init__(self, quality: Any) -> None:
        self.quality = extents("quality", quality)

    def _apply(self, sample: Sample) -> Sample:
        return _coloring.jpeg(sample, sample.draws.integer(*self.quality))

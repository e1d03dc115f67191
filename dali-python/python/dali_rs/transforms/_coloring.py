"""The changes of an image's colours, for given parameters. Floats go from 0 to 1."""

from collections.abc import Callable, Sequence
from typing import Any

from dali_rs.transforms._base import pair
from dali_rs.transforms._items import Raster
from dali_rs.transforms._numbers import Draws, call, vector, whole
from dali_rs.transforms._sample import Sample

#: torchvision's factor from floats to bytes, whose fractions are then dropped.
_TO_BYTES = 255.999


def type_of(item: Raster) -> str:
    if item.dtype is None:
        raise TypeError("the node's type is not known while the graph is defined; say it with `fn.cast`")
    return item.dtype


def computed(item: Raster, formula: Callable[[Any], Any], dtype: str | None = None) -> Raster:
    """After arithmetic on its data. Integers lose their fractions."""
    item, dtype = item.made(False), dtype or type_of(item)
    data = formula(item.data)
    data = call("cast", data if dtype.startswith("float") else call("math.floor", data), dtype=dtype)
    return item.but(data=call("reshape", data, layout=item.layout), dtype=dtype)


def _in_unit(item: Raster, formula: Callable[[Any], Any]) -> Raster:
    return computed(item, lambda data: call("math.clamp", formula(data), 0.0, 1.0))


def on_bytes(item: Raster, change: Callable[[Raster], Raster]) -> Raster:
    """Floats go to bytes and back."""
    if not item.is_float:
        return change(item)
    return computed(
        change(computed(item, lambda data: data * _TO_BYTES, "uint8")), lambda data: data / 255.0, item.dtype
    )


def drawn(item: Raster, draws: Draws, name: str, **arguments: Any) -> Raster:
    item = item.made(False)
    return item.but(data=draws.call(name, item.data, **arguments))


def _grey(data: Any, item: Raster) -> Any:
    return data if item.channels == 1 else call("color_space_conversion", data, image_type="rgb", output_type="gray")


def _reduced(name: str, data: Any, item: Raster, axes: str) -> Any:
    return call(f"reductions.{name}", data, axes=[item.layout.index(axis) for axis in axes], keep_dims=True)


def _blended(sample: Sample, name: str, factor: Any, other: Callable[[Any, Raster], Any]) -> Sample:
    def change(item: Raster) -> Raster:
        item = item.made(False)
        if item.is_float:
            return _in_unit(item, lambda data: data * factor + other(data, item) * (1.0 - factor))
        return drawn(item, sample.draws, "color_jitter", **{name: factor})

    return sample.images(change)


def adjust_brightness(sample: Sample, brightness_factor: Any) -> Sample:
    """Multiplies each level."""
    return _blended(sample, "brightness", brightness_factor, lambda *_: 0.0)


def adjust_contrast(sample: Sample, contrast_factor: Any) -> Sample:
    """Multiplies the distance from the mean grey."""
    return _blended(sample, "contrast", contrast_factor, lambda data, it: _reduced("mean", _grey(data, it), it, "HWC"))


def adjust_saturation(sample: Sample, saturation_factor: Any) -> Sample:
    """Multiplies the distance from each pixel's grey."""
    return _blended(sample, "saturation", saturation_factor, _grey)


def adjust_hue(sample: Sample, hue_factor: Any) -> Sample:
    """Turns the hue by this share of the circle."""
    return sample.images(lambda it: it if it.channels == 1 else it.through("hsv_shift", hue=360.0 * hue_factor))


def adjust_gamma(sample: Sample, gamma: Any, gain: Any = 1.0) -> Sample:
    """Raises the levels, as shares of white, to a power."""
    return sample.images(
        lambda it: (
            _in_unit(it, lambda data: gain * data**gamma)
            if it.is_float
            else it.through("adjust_gamma", gamma=gamma, gain=gain)
        )
    )


def adjust_sharpness(sample: Sample, sharpness_factor: Any) -> Sample:
    """0 smooths, 1 changes nothing, and more sharpens."""

    def formula(data: Any) -> Any:
        return data + (call("sharpness", data, factor=0) - 1.0 * data) * (1.0 - sharpness_factor)

    def change(item: Raster) -> Raster:
        if item.dtype is None:
            return item.through("sharpness", factor=sharpness_factor)
        return _in_unit(item, formula) if item.is_float else computed(item, formula)

    return sample.images(change)


def rgb_to_grayscale(sample: Sample, num_output_channels: int = 1) -> Sample:
    """The luma, in one channel or three."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"`num_output_channels` must be 1 or 3, but is {num_output_channels}")

    def change(item: Raster) -> Raster:
        item = item.made(False)
        if item.is_tensor and item.dtype == "uint8" and item.channels != 1:
            # On tensors, torchvision drops the fraction.
            grey = drawn(item, sample.draws, "color_jitter", saturation=0)
            return grey if num_output_channels == 3 else grey.through("subscript", axis=-1, stop=1).but(channels=1)
        return item.but(data=_grey(item.data, item), channels=1)

    return grayscale_to_rgb(sample.images(change)) if num_output_channels == 3 else sample.images(change)


def grayscale_to_rgb(sample: Sample) -> Sample:
    """One channel becomes three."""

    def change(item: Raster) -> Raster:
        if item.channels != 1:
            return item
        return item.through("color_space_conversion", image_type="gray", output_type="rgb").but(channels=3)

    return sample.images(change)


def permute_channels(sample: Sample, permutation: Sequence[Any]) -> Sample:
    """`permutation` has the input's channel for each of the output's."""
    return sample.images(lambda it: it.through("channel_shuffle", order=vector(permutation, "int32")))


def invert(sample: Sample) -> Sample:
    """Subtracts each level from white."""
    return sample.images(lambda it: it.through("invert"))


def solarize(sample: Sample, threshold: Any) -> Sample:
    """Inverts the levels from `threshold` up."""
    return sample.images(lambda it: it.through("solarize", threshold=threshold))


def posterize(sample: Sample, bits: Any) -> Sample:
    """Keeps the highest `bits` of each level."""

    def change(item: Raster) -> Raster:
        if not item.is_float:
            return item.through("posterize", bits=whole(bits))
        steps = 2.0**bits
        return computed(item, lambda data: call("math.clamp", call("math.floor", data * steps), 0.0, steps - 1) / steps)

    return sample.images(change)


def autocontrast(sample: Sample) -> Sample:
    """Stretches each channel from black to white."""

    def change(item: Raster) -> Raster:
        item = item.made(False)
        if not item.is_float:
            return item.through("auto_contrast")
        low, high = (_reduced(name, item.data, item, "HW") for name in ("min", "max"))
        return _in_unit(item, lambda data: (data - low * (high > low)) / (high - low + (high == low)))

    return sample.images(change)


def equalize(sample: Sample) -> Sample:
    """Flattens each channel's histogram."""
    return sample.images(lambda item: on_bytes(item, lambda it: it.through("equalize", in_steps=True)))


def gaussian_blur(sample: Sample, kernel_size: Any, sigma: Any = None) -> Sample:
    """Pairs go across and down."""
    window = [int(it) for it in pair("kernel_size", kernel_size)][::-1]
    sigmas = (
        [0.15 * it + 0.35 for it in window] if sigma is None else sigma[::-1] if isinstance(sigma, Sequence) else sigma
    )
    return sample.images(lambda it: it.through("gaussian_blur", window_size=window, sigma=sigmas))


def gaussian_noise(sample: Sample, mean: float = 0.0, sigma: float = 0.1, clip: bool = True) -> Sample:
    """Adds normal noise. `mean` and `sigma` are shares of white."""

    def change(item: Raster) -> Raster:
        if type_of(item).startswith("float"):
            item = drawn(item, sample.draws, "noise.gaussian", mean=mean, stddev=sigma)
            return _in_unit(item, lambda data: data) if clip else item
        item = item.made(False)
        noise = sample.draws.call("random.normal", item.data, mean=255 * mean, stddev=255 * sigma)
        # torchvision drops the noise's fraction.
        return computed(item, lambda data: data + noise + (noise < 0))

    return sample.images(change)


def jpeg(sample: Sample, quality: Any) -> Sample:
    """What JPEG at this quality makes of it."""
    return sample.images(lambda it: it.through("jpeg_compression_distortion", quality=whole(quality)))

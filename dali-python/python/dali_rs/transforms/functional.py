"""The transforms for given parameters, as in `torchvision.transforms.v2.functional`."""

import functools
from collections.abc import Callable
from typing import Any

from dali_rs.transforms import _coloring, _geometry, _moving, _types
from dali_rs.transforms._base import InterpolationMode as InterpolationMode
from dali_rs.transforms._items import Raster
from dali_rs.transforms._sample import Sample


def _on_values(change: Callable[..., Sample]) -> Callable[..., Any]:
    @functools.wraps(change, assigned=("__name__", "__qualname__", "__doc__"))
    def function(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        return change(Sample.of(inpt), *args, **kwargs).given()

    return function


def horizontal_flip(inpt: Any) -> Any:
    """Swaps left and right."""
    return _moving.flip(Sample.of(inpt), 0).given()


def vertical_flip(inpt: Any) -> Any:
    """Swaps top and bottom."""
    return _moving.flip(Sample.of(inpt), 1).given()


def five_crop(inpt: Any, size: Any) -> Any:
    """The four corners and the centre."""
    return _geometry.FiveCrop(size)(inpt)


def ten_crop(inpt: Any, size: Any, vertical_flip: bool = False) -> Any:
    """Those five, and the five of the flipped image."""
    return _geometry.TenCrop(size, vertical_flip)(inpt)


def get_size(inpt: Any) -> list[Any]:
    """The height and the width."""
    return [*Sample.of(inpt).size]


def get_dimensions(inpt: Any) -> list[Any]:
    """The channels, the height and the width."""
    sample = Sample.of(inpt)
    return [sample.all(Raster)[0].channels, *sample.size]


hflip, vflip = horizontal_flip, vertical_flip
affine = _on_values(_moving.affine)
center_crop = _on_values(_moving.center_crop)
crop = _on_values(_moving.crop)
elastic = _on_values(_moving.elastic)
pad = _on_values(_moving.pad)
perspective = _on_values(_moving.perspective)
resize = _on_values(_moving.resize)
resized_crop = _on_values(_moving.resized_crop)
rotate = _on_values(_moving.rotate)
adjust_brightness = _on_values(_coloring.adjust_brightness)
adjust_contrast = _on_values(_coloring.adjust_contrast)
adjust_gamma = _on_values(_coloring.adjust_gamma)
adjust_hue = _on_values(_coloring.adjust_hue)
adjust_saturation = _on_values(_coloring.adjust_saturation)
adjust_sharpness = _on_values(_coloring.adjust_sharpness)
autocontrast = _on_values(_coloring.autocontrast)
equalize = _on_values(_coloring.equalize)
gaussian_blur = _on_values(_coloring.gaussian_blur)
gaussian_noise = _on_values(_coloring.gaussian_noise)
grayscale_to_rgb = _on_values(_coloring.grayscale_to_rgb)
invert = _on_values(_coloring.invert)
jpeg = _on_values(_coloring.jpeg)
permute_channels = _on_values(_coloring.permute_channels)
posterize = _on_values(_coloring.posterize)
rgb_to_grayscale = _on_values(_coloring.rgb_to_grayscale)
solarize = _on_values(_coloring.solarize)
normalize = _on_values(_types.normalize)
pil_to_tensor = _on_values(_types.pil_to_tensor)
to_dtype = _on_values(_types.to_dtype)
to_image = _on_values(_types.to_image)
to_pil_image = _on_values(_types.to_pil_image)
to_tensor = _on_values(_types.to_tensor)
elastic_transform, to_grayscale = elastic, rgb_to_grayscale

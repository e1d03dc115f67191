"""The standard augmentations, for `uint8` images in layout `HWC` and sequences of them."""

from typing import Any

import numpy as np

from dali_rs import fn, types
from dali_rs.auto_aug.core import augmentation


def warp_x_param(magnitude: float) -> list[float]:
    return [magnitude, 0]


def warp_y_param(magnitude: float) -> list[float]:
    return [0, magnitude]


def shift_enhance_range(magnitude: float) -> float:
    """A factor that is 1 for no change."""
    return 1 + magnitude


def sharpness_kernel(magnitude: float) -> Any:
    """The weights that move a pixel away from its smoothed self."""
    weights = np.full((3, 3), -magnitude / 13, np.float32)
    weights[1, 1] = 1 + 8 * magnitude / 13
    return weights


def sharpness_kernel_shifted(magnitude: float) -> Any:
    return sharpness_kernel(magnitude - 1)


def poster_mask_uint8(magnitude: float) -> Any:
    """A byte with so many high bits set, and at least one."""
    return np.array(256 - 2 ** (8 - int(np.clip(np.round(magnitude), 1, 8))), np.uint8)


def solarize_add_shift(shift: float) -> Any:
    if not 0 <= shift < 128:
        raise ValueError(f"the shift of `solarize_add` must be from 0 to 127, but is {shift}")
    return np.uint8(shift)


def _warped(data: Any, matrix: Any, fill_value: Any, interp_type: Any) -> Any:
    return fn.warp_affine(data, matrix=matrix, inverse_map=False, fill_value=fill_value, interp_type=interp_type)


def _shear(data: Any, shear: Any, fill_value: Any = 128, interp_type: Any = None) -> Any:
    return _warped(data, fn.transforms.shear(shear=shear), fill_value, interp_type)


def _translate(data: Any, offset: Any, fill_value: Any = 128, interp_type: Any = None) -> Any:
    return _warped(data, fn.transforms.translation(offset=offset), fill_value, interp_type)


_signed_x: dict[str, Any] = {"randomly_negate": True, "mag_to_param": warp_x_param}
_signed_y: dict[str, Any] = {"randomly_negate": True, "mag_to_param": warp_y_param}
_enhancement = augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=shift_enhance_range)

shear_x = augmentation(_shear, mag_range=(0, 0.3), name="shear_x", **_signed_x)
shear_y = augmentation(_shear, mag_range=(0, 0.3), name="shear_y", **_signed_y)
translate_x_no_shape = augmentation(_translate, mag_range=(0, 250), name="translate_x", **_signed_x)
translate_y_no_shape = augmentation(_translate, mag_range=(0, 250), name="translate_y", **_signed_y)


@augmentation(mag_range=(0.0, 1.0), **_signed_x)
def translate_x(data: Any, rel_offset: Any, shape: Any, fill_value: Any = 128, interp_type: Any = None) -> Any:
    return _translate(data, rel_offset * shape[1], fill_value, interp_type)


@augmentation(mag_range=(0.0, 1.0), **_signed_y)
def translate_y(data: Any, rel_offset: Any, shape: Any, fill_value: Any = 128, interp_type: Any = None) -> Any:
    return _translate(data, rel_offset * shape[0], fill_value, interp_type)


@augmentation(mag_range=(0, 30), randomly_negate=True)
def rotate(data: Any, angle: Any, fill_value: Any = 128, interp_type: Any = None, rotate_keep_size: bool = True) -> Any:
    return fn.rotate(data, angle=angle, fill_value=fill_value, interp_type=interp_type, keep_size=rotate_keep_size)


@_enhancement
def brightness(data: Any, parameter: Any) -> Any:
    return fn.brightness(data, brightness=parameter)


@_enhancement
def contrast(data: Any, parameter: Any) -> Any:
    """About the mean luma of each frame, as in Pillow."""
    means = fn.reductions.mean(data, axis_names="HW", keep_dims=True)
    centre = fn.reductions.sum(means * np.array([0.299, 0.587, 0.114], np.float32), axes=-1, keep_dims=True)
    return fn.cast_like(centre + (data - centre) * parameter, data)


@_enhancement
def color(data: Any, parameter: Any) -> Any:
    return fn.saturation(data, saturation=parameter)


@augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=sharpness_kernel, param_device="auto")
def sharpness(data: Any, kernel: Any) -> Any:
    return fn.filter(data, kernel)


@augmentation(mag_range=(0, 4), mag_to_param=poster_mask_uint8, param_device="auto")
def posterize(data: Any, mask: Any) -> Any:
    return data & mask


@augmentation(mag_range=(256, 0))
def solarize(data: Any, threshold: Any) -> Any:
    return fn.solarize(data, threshold=threshold.cpu())


@augmentation(mag_range=(0, 110), mag_to_param=solarize_add_shift, param_device="auto")
def solarize_add(data: Any, shift: Any) -> Any:
    return data + (data < types.Constant(128, types.UINT8)) * shift


@augmentation
def invert(data: Any, _: None) -> Any:
    return fn.invert(data)


@augmentation
def equalize(data: Any, _: None) -> Any:
    return fn.equalize(data)


@augmentation
def auto_contrast(data: Any, _: None) -> Any:
    return fn.auto_contrast(data)


@augmentation
def identity(data: Any, _: None) -> Any:
    return data

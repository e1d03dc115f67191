"""RandAugment (Cubuk et al., 2020): some augmentations in a row, all at one magnitude."""

from collections.abc import Sequence
from typing import Any

from dali_rs.auto_aug import _suites
from dali_rs.auto_aug import augmentations as a
from dali_rs.auto_aug.core import _Augmentation, select, signed_bin
from dali_rs.auto_aug.core._augmentation import check_extras


def rand_augment(
    data: Any,
    n: int,
    m: int,
    num_magnitude_bins: int = 31,
    shape: Any = None,
    fill_value: Any = 128,
    interp_type: Any = None,
    max_translate_abs: Any = None,
    max_translate_rel: Any = None,
    seed: int | None = None,
    monotonic_mag: bool = True,
    excluded: Sequence[str] | None = None,
) -> Any:
    """Applies `n` of the standard suite at bin `m`. With the image's `shape`, translations are relative to it."""
    get_suite = get_rand_augment_suite if monotonic_mag else get_rand_augment_non_monotonic_suite
    suite = _suites.without(get_suite(shape is not None, max_translate_abs, max_translate_rel), excluded)
    extras = _suites.warp_extras(shape, fill_value, interp_type, suite)
    return apply_rand_augment(suite, data, n, m, num_magnitude_bins, seed, **extras)


def apply_rand_augment(
    augmentations: Sequence[_Augmentation],
    data: Any,
    n: int,
    m: int,
    num_magnitude_bins: int = 31,
    seed: int | None = None,
    **kwargs: Any,
) -> Any:
    """The same with your own augmentations. Each gets those of `kwargs` that it takes."""
    if not isinstance(n, int) or n < 0 or m not in range(num_magnitude_bins):
        raise ValueError(f"`n` must be 0 or more and `m` from 0 to {num_magnitude_bins - 1}, but they are {n} and {m}")
    if n == 0:
        return data
    check_extras(augmentations, kwargs)
    of_choices, of_signs = _suites.seeds(seed, 2)
    choices, bins = _suites.drawn_below(len(augmentations), of_choices, [n]), signed_bin(m, seed=of_signs, shape=[n])
    for step in range(n):
        data = select(
            augmentations,
            choices[step],
            data,
            magnitude_bin=bins[step],
            num_magnitude_bins=num_magnitude_bins,
            **kwargs,
        )
    return data


def _suite(colors: list[_Augmentation], *translating: Any) -> list[_Augmentation]:
    shifts = _suites.translations(*translating, defaults=(100, 100 / 224))  # type: ignore[misc]
    return [*shifts, a.shear_x, a.shear_y, a.rotate, *colors, a.equalize, a.auto_contrast, a.identity]


def get_rand_augment_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The 14 augmentations, each stronger in a larger bin."""
    colors = [a.brightness, a.contrast, a.color, a.sharpness, a.posterize.augmentation((8, 4)), a.solarize]
    return _suite(colors, use_shape, max_translate_abs, max_translate_rel)


def get_rand_augment_non_monotonic_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The same with AutoAugment's ranges."""
    return _suite(_suites.plain_factors(), use_shape, max_translate_abs, max_translate_rel)

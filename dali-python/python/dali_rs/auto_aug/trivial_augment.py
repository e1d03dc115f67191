"""TrivialAugment (Müller and Hutter, 2021): one augmentation, at any magnitude."""

from collections.abc import Sequence
from typing import Any

from dali_rs.auto_aug import _suites
from dali_rs.auto_aug import augmentations as a
from dali_rs.auto_aug.core import _Augmentation, select, signed_bin
from dali_rs.auto_aug.core._augmentation import check_extras


def trivial_augment_wide(
    data: Any,
    num_magnitude_bins: int = 31,
    shape: Any = None,
    fill_value: Any = 128,
    interp_type: Any = None,
    max_translate_abs: Any = None,
    max_translate_rel: Any = None,
    seed: int | None = None,
    excluded: Sequence[str] | None = None,
) -> Any:
    """Applies one of the wide suite. With the image's `shape`, translations are relative to it."""
    suite = get_trivial_augment_wide_suite(shape is not None, max_translate_abs, max_translate_rel)
    suite = _suites.without(suite, excluded)
    extras = _suites.warp_extras(shape, fill_value, interp_type, suite)
    return apply_trivial_augment(suite, data, num_magnitude_bins, seed, **extras)


def apply_trivial_augment(
    augmentations: Sequence[_Augmentation],
    data: Any,
    num_magnitude_bins: int = 31,
    seed: int | None = None,
    **kwargs: Any,
) -> Any:
    """The same with your own augmentations. Each gets those of `kwargs` that it takes."""
    if not isinstance(num_magnitude_bins, int) or num_magnitude_bins < 1:
        raise ValueError(f"`num_magnitude_bins` must be at least 1, but is {num_magnitude_bins}")
    check_extras(augmentations, kwargs)
    of_choices, of_bins, of_signs = _suites.seeds(seed, 3)
    choice = _suites.drawn_below(len(augmentations), of_choices)
    signed = signed_bin(_suites.drawn_below(num_magnitude_bins, of_bins), seed=of_signs)
    return select(augmentations, choice, data, magnitude_bin=signed, num_magnitude_bins=num_magnitude_bins, **kwargs)


def get_trivial_augment_wide_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The 14 augmentations, with the paper's wide ranges."""
    return [
        *_suites.translations(use_shape, max_translate_abs, max_translate_rel, (32, 1.0)),
        *(it.augmentation((0, 0.99)) for it in (a.shear_x, a.shear_y)),
        a.rotate.augmentation((0, 135)),
        *(it.augmentation((0.01, 0.99)) for it in (a.brightness, a.contrast, a.color, a.sharpness)),
        a.posterize.augmentation((8, 2)),
        *(a.solarize, a.equalize, a.auto_contrast, a.identity),
    ]

"""What the three schemes share."""

from collections.abc import Sequence
from typing import Any

from dali_rs import fn, types
from dali_rs.auto_aug import augmentations as a
from dali_rs.auto_aug.core import _Augmentation


def translations(
    use_shape: bool, most_pixels: Any, most_share: Any, defaults: tuple[int, float]
) -> list[_Augmentation]:
    """Along x and y. A bound is one number, or one for the height and one for the width."""
    if (most_pixels if use_shape else most_share) is not None:
        raise ValueError("`max_translate_rel` goes with a `shape`, and `max_translate_abs` with none")
    most = most_share if use_shape else most_pixels
    most = defaults[use_shape] if most is None else most
    down, across = most if isinstance(most, list | tuple) else (most, most)
    x, y = (a.translate_x, a.translate_y) if use_shape else (a.translate_x_no_shape, a.translate_y_no_shape)
    return [x.augmentation((0, across)), y.augmentation((0, down))]


def plain_factors() -> list[_Augmentation]:
    """The changes of colour with AutoAugment's ranges, in which a larger bin is not always stronger."""
    factors = [it.augmentation((0.1, 1.9), False, None) for it in (a.brightness, a.contrast, a.color)]
    sharpness = a.sharpness.augmentation((0.1, 1.9), False, a.sharpness_kernel_shifted)
    return [*factors, sharpness, a.posterize, a.solarize.augmentation((0, 256))]


def without(suite: Sequence[_Augmentation], excluded: Sequence[str] | None) -> list[_Augmentation]:
    names = [it.name for it in suite]
    if unknown := set(excluded or ()) - set(names):
        raise ValueError(f"`excluded` has {min(unknown)!r}, but the augmentations are {', '.join(names)}")
    return [it for it in suite if it.name not in (excluded or ())]


def warp_extras(shape: Any, fill_value: Any, interp_type: Any, suite: Sequence[_Augmentation]) -> dict[str, Any]:
    extras = {"fill_value": fill_value, "interp_type": interp_type} | ({} if shape is None else {"shape": shape})
    return {name: value for name, value in extras.items() if any(it.takes(name) for it in suite)}


def seeds(seed: int | None, count: int) -> list[int | None]:
    """Operators with one seed would draw the same numbers."""
    return [None if seed is None or seed < 0 else (seed * count + place) % 2**63 for place in range(count)]


def drawn_below(count: int, seed: int | None, shape: Any = None) -> Any:
    return fn.random.uniform(values=list(range(count)), dtype=types.INT32, seed=seed, shape=shape)

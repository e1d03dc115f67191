"""AutoAugment (Cubuk et al., 2019): one of a policy's short series of augmentations."""

from typing import Any

import numpy as np

from dali_rs import fn, types
from dali_rs.auto_aug import _suites, _tables
from dali_rs.auto_aug import augmentations as a
from dali_rs.auto_aug.core import Policy, select, signed_bin
from dali_rs.auto_aug.core._augmentation import check_extras


def auto_augment(
    data: Any,
    policy_name: str = "image_net",
    shape: Any = None,
    fill_value: Any = 128,
    interp_type: Any = None,
    max_translate_abs: Any = None,
    max_translate_rel: Any = None,
    seed: int | None = None,
) -> Any:
    """Applies one of the paper's policies. With the image's `shape`, translations are relative to it."""
    if policy_name not in _tables.POLICIES:
        raise ValueError(f"`policy_name` must be one of {', '.join(_tables.POLICIES)}, but is {policy_name!r}")
    policy = _policy(policy_name, shape is not None, max_translate_abs, max_translate_rel)
    extras = _suites.warp_extras(shape, fill_value, interp_type, list(policy.augmentations.values()))
    return apply_auto_augment(policy, data, seed, **extras)


def auto_augment_image_net(data: Any, *arguments: Any, **named: Any) -> Any:
    """`auto_augment` with the policy "image_net"."""
    return auto_augment(data, "image_net", *arguments, **named)


def apply_auto_augment(policy: Policy, data: Any, seed: int | None = None, **kwargs: Any) -> Any:
    """Applies your own policy. Each augmentation gets those of `kwargs` that it takes."""
    if not policy.sub_policies:
        raise ValueError(f"the policy {policy.name} has no sub-policies")
    if not (depth := max(map(len, policy.sub_policies))):
        return data
    check_extras(policy.augmentations.values(), kwargs)
    of_choices, of_chances, of_signs = _suites.seeds(seed, 3)
    choice = _suites.drawn_below(len(policy.sub_policies), of_choices)
    chances = fn.random.uniform(range=[0, 1], shape=[depth], seed=of_chances)
    signs = _suites.drawn_below(2, of_signs, [depth])

    def chosen(values: Any, dtype: Any) -> Any:
        return types.Constant(np.array(values, dtype))[choice]

    for stage in range(depth):
        steps = [steps[stage] if stage < len(steps) else (a.identity, 0, 0) for steps in policy.sub_policies]
        used = list(dict.fromkeys([a.identity, *(step[0] for step in steps)]))
        runs = chances[stage] < chosen([step[1] for step in steps], np.float32)
        number = chosen([used.index(step[0]) for step in steps], np.int32) * runs
        signed = signed_bin(chosen([step[2] or 0 for step in steps], np.int32), signs[stage])
        data = select(used, number, data, magnitude_bin=signed, num_magnitude_bins=policy.num_magnitude_bins, **kwargs)
    return data


def _policy(key: str, use_shape: bool = False, most_pixels: Any = None, most_share: Any = None) -> Policy:
    others = (a.shear_x, a.shear_y, a.rotate, a.solarize_add, a.invert, a.equalize, a.auto_contrast)
    shifts = _suites.translations(use_shape, most_pixels, most_share, (250, 1.0))
    known, (name, table) = {it.name: it for it in (*shifts, *_suites.plain_factors(), *others)}, _tables.POLICIES[key]

    def step(name: str, probability: str, magnitude_bin: str | None = None) -> Any:
        return known[name], float(probability), magnitude_bin and int(magnitude_bin)

    return Policy(name, 11, [[step(*it.split()) for it in steps.split(",")] for steps in table.split(";")])


def get_image_net_policy(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> Policy:
    return _policy("image_net", use_shape, max_translate_abs, max_translate_rel)


def get_reduced_cifar10_policy(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> Policy:
    return _policy("reduced_cifar10", use_shape, max_translate_abs, max_translate_rel)


def get_svhn_policy(use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None) -> Policy:
    return _policy("svhn", use_shape, max_translate_abs, max_translate_rel)


def get_reduced_image_net_policy() -> Policy:
    return _policy("reduced_image_net")

"""Making an augmentation of a function."""

import functools
from collections.abc import Callable
from typing import Any

from dali_rs.auto_aug.core._augmentation import Augmentation


def augmentation(
    function: Callable[..., Any] | None = None, *, augmentation_cls: type[Augmentation] | None = None, **settings: Any
) -> Any:
    """Turns `function(data, parameter, ...)` into an augmentation, which is called with a bin for the parameter.

    mag_range
        The magnitudes of the first and the last bin as a tuple, or an array with one for each. If absent, the
        parameter is None.
    randomly_negate
        Whether half of the samples get the magnitude's negative.
    mag_to_param
        Gives the parameter for a magnitude, while the graph is defined.
    param_device
        Where the parameter is: "cpu", "gpu", or "auto" for where the data is.
    name
        Its name, in place of the function's.
    """
    if function is None:
        return functools.partial(augmentation, augmentation_cls=augmentation_cls, **settings)
    if isinstance(function, Augmentation):
        raise TypeError(f"`{function.name}` is an augmentation already; its method `augmentation` changes it")
    return (augmentation_cls or Augmentation)(function, **settings)

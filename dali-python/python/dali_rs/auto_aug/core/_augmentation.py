"""A transform with a range of magnitudes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_rs import fn, types
from dali_rs._graph import DataNode
from dali_rs._rewriting import callee
from dali_rs._warning import warn


@dataclass(frozen=True)
class SignedBin:
    """A magnitude's bin, and 1 if the magnitude is negated."""

    bin: Any
    random_sign: Any

    def __getitem__(self, index: int) -> "SignedBin":
        return SignedBin(self.bin[index] if isinstance(self.bin, DataNode) else self.bin, self.random_sign[index])


def signed_bin(magnitude_bin: Any, random_sign: Any = None, seed: int | None = None, shape: Any = None) -> SignedBin:
    """Gives `magnitude_bin` a sign, which is drawn unless it is given. With a `shape`, index the result."""
    if random_sign is None:
        random_sign = fn.random.uniform(values=[0, 1], dtype=types.INT32, seed=seed, shape=shape)
    return SignedBin(magnitude_bin, random_sign)


class Augmentation:
    """What the decorator `augmentation` gives."""

    def __init__(
        self,
        op: Callable[..., Any],
        mag_range: Any = None,
        randomly_negate: bool | None = None,
        mag_to_param: Callable[[Any], Any] | None = None,
        param_device: str | None = None,
        name: str | None = None,
    ) -> None:
        self.op, self.mag_range, self.randomly_negate = op, mag_range, bool(randomly_negate)
        self.mag_to_param, self.param_device = mag_to_param or np.asarray, param_device or "cpu"
        self.name = name or op.__name__
        parameters = list(inspect.signature(op).parameters.values())
        if sum(it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD) for it in parameters) < 2:
            raise TypeError(f"the augmentation `{self.name}` must take the data and a parameter")
        self._extras = [it for it in parameters[2:] if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
        self._takes_any = any(it.kind == it.VAR_KEYWORD for it in parameters)

    def __repr__(self) -> str:
        return f"Augmentation({self.name}, mag_range={self.mag_range}, randomly_negate={self.randomly_negate})"

    def augmentation(self, *leading: Any, augmentation_cls: Any = None, **changes: Any) -> "Augmentation":
        """Another one, with some of the decorator's arguments changed."""
        names = ("mag_range", "randomly_negate", "mag_to_param", "param_device", "name")
        settings = {name: getattr(self, name) for name in names} | dict(zip(names, leading, strict=False)) | changes
        return (augmentation_cls or type(self))(self.op, **settings)

    def takes(self, argument: str) -> bool:
        return self._takes_any or any(it.name == argument for it in self._extras)

    def __call__(
        self, data: Any, *, magnitude_bin: Any = None, num_magnitude_bins: int | None = None, **extras: Any
    ) -> Any:
        """Applies it at the magnitude of a bin, which may be a node. It gets those `extras` that it takes."""
        if missing := [it.name for it in self._extras if it.default is it.empty and it.name not in extras]:
            raise TypeError(f"the augmentation `{self.name}` needs the argument `{missing[0]}`")
        parameter = None if self.mag_range is None else self._parameter(magnitude_bin, num_magnitude_bins)
        if parameter is not None and (data.device if self.param_device == "auto" else self.param_device) == "gpu":
            parameter = parameter.gpu()
        return callee(self.op)(data, parameter, **{name: it for name, it in extras.items() if self.takes(name)})

    def _get_magnitudes(self, num_magnitude_bins: int | None) -> Any:
        if isinstance(self.mag_range, tuple) and len(self.mag_range) == 2:
            if num_magnitude_bins is None:
                raise ValueError(f"the augmentation `{self.name}` has a range, so it needs `num_magnitude_bins`")
            return np.linspace(*self.mag_range, num_magnitude_bins, dtype=np.float32)
        if num_magnitude_bins not in (None, len(self.mag_range)):
            count = len(self.mag_range)
            raise ValueError(
                f"the augmentation `{self.name}` has {count} magnitudes, but there are {num_magnitude_bins} bins"
            )
        return self.mag_range

    def _parameter(self, magnitude_bin: Any, count: int | None) -> Any:
        if magnitude_bin is None:
            raise ValueError(f"the augmentation `{self.name}` has magnitudes, so it needs `magnitude_bin`")
        if self.randomly_negate and not isinstance(magnitude_bin, SignedBin):
            warn(f"the augmentation `{self.name}` draws its own sign; `signed_bin` draws one for all", UserWarning)
            magnitude_bin = signed_bin(magnitude_bin)
        index = magnitude_bin.bin if isinstance(magnitude_bin, SignedBin) else magnitude_bin
        magnitudes = list(self._get_magnitudes(count))
        if not isinstance(index, DataNode):
            magnitudes, index = [magnitudes[index]], 0
        if self.randomly_negate:
            magnitudes = [signed for it in magnitudes for signed in (it, -it)]
            index = 2 * index + magnitude_bin.random_sign
        table = self._table(magnitudes)
        return (
            types.Constant(table)[index] if isinstance(index, DataNode) else types.Constant(table[index], device="cpu")
        )

    def _table(self, magnitudes: Sequence[Any]) -> Any:
        parameters = [np.asarray(self.mag_to_param(it)) for it in magnitudes]
        if len({it.shape for it in parameters}) > 1:
            raise ValueError(f"`mag_to_param` of the augmentation `{self.name}` must give one shape for all magnitudes")
        table = np.array(parameters)
        return table.astype({"float64": np.float32, "int64": np.int32}.get(table.dtype.name, table.dtype))


def check_extras(augmentations: Iterable[Augmentation], extras: Iterable[str]) -> None:
    augmentations = list(augmentations)
    if not augmentations:
        raise ValueError("there must be at least one augmentation")
    for name in extras:
        if not any(it.takes(name) for it in augmentations):
            raise TypeError(f"none of the augmentations takes the argument `{name}`")

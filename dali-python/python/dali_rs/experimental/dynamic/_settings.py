"""Devices, contexts and random state."""

import secrets
import threading
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from dali_rs import _native
from dali_rs._operators import invoke


@dataclass(frozen=True)
class Device:
    """The host, or a GPU: the current one if it has no number."""

    device_type: str
    device_id: int | None = None

    def __str__(self) -> str:
        return self.device_type + ("" if self.device_id is None else f":{self.device_id}")


def device(obj: Any, id: int | None = None) -> Device:
    """From a name such as "cpu", "gpu" or "cuda:1", or PyTorch's device."""
    kind, _, number = str(obj).replace("cuda", "gpu").replace("mixed", "gpu").partition(":")
    if kind not in ("cpu", "gpu"):
        raise ValueError(f"a device is 'cpu' or 'gpu', and not {obj!r}")
    return Device(kind, int(number) if number and kind == "gpu" else id)


class _Scope:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class EvalMode(_Scope, Enum):
    """Has no effect, since no call is deferred."""

    default, deferred, eager, sync_cpu, sync_full = range(1, 6)


class EvalContext(_Scope):
    """Has no effect: eager calls share their threads, and a batch stays on its GPU."""

    def __init__(
        self, *, num_threads: int | None = None, device_id: int | None = None, cuda_stream: Any = None
    ) -> None:
        self.device_id, self.cuda_stream = device_id, cuda_stream

    @classmethod
    def current(cls) -> Self:
        return cls()

    default = current

    def evaluate_all(self) -> None:
        pass


class RNG:
    """The state of random operators, which take it as `rng`. With no seed it draws one."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed = secrets.randbits(63) if seed is None else seed

    @property
    def seed(self) -> int:
        return self._seed

    @seed.setter
    def seed(self, seed: int) -> None:
        self._seed, self.generator = seed, _native.Generator(seed)

    def clone(self) -> "RNG":
        """Another, at the start of the same numbers."""
        return RNG(self._seed)

    def __call__(self) -> int:
        """A number of 32 bits."""
        halves = invoke("random.choice", [2**16], {"shape": 2}, self.generator).at(0).tolist()
        return int(halves[0] << 16 | halves[1])


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.rng = RNG()


_of_thread = _OfThread()


def get_default_rng() -> RNG:
    """This thread's, which a random operator uses unless it is given one."""
    return _of_thread.rng


def set_seed(seed: int) -> None:
    _of_thread.rng.seed = seed

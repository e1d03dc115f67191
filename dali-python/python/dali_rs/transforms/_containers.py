"""Transforms that are made of others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from dali_rs import _structure
from dali_rs.transforms._base import Native, Sometimes, Transform, applied
from dali_rs.transforms._mixing import either_mix
from dali_rs.transforms._sample import Sample, Step


def _listed(owner: Any, transforms: Sequence[Callable[..., Any]]) -> list[Callable[..., Any]]:
    if not hasattr(transforms, "__iter__") or not all(map(callable, listed := list(transforms))) or not listed:
        raise TypeError(f"{type(owner).__name__} takes a list of one or more callables, but got {transforms!r}")
    return listed


def _steps(transforms: Sequence[Callable[..., Any]], spreads: bool) -> list[Step]:
    return [functools.partial(applied, it, spreads=spreads) for it in transforms]


def _in_turn(steps: Sequence[Step], sample: Sample) -> Sample:
    return functools.reduce(lambda sample, step: step(sample), steps, sample)


class Compose(Native):
    """Applies each in turn. Any callable may be among them."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = _listed(self, transforms)

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return _in_turn(_steps(self.transforms, spreads), sample)


class RandomApply(Sometimes):
    """Applies all of them with the probability `p`."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        self.transforms = _listed(self, transforms)
        super().__init__(p)

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return sample.maybe(self.p, functools.partial(_in_turn, _steps(self.transforms, spreads)))


class RandomChoice(Native):
    """Applies one of them, by the weights `p`."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None) -> None:
        self.transforms = _listed(self, transforms)
        weights = [1.0] * len(self.transforms) if p is None else list(p)
        if len(weights) != len(self.transforms) or min(weights) < 0 or not any(weights):
            raise ValueError(f"RandomChoice: `p` must be {len(self.transforms)} weights, but is {p!r}")
        self.p = [weight / sum(weights) for weight in weights]

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return either_mix(self.transforms, self.p, sample) or sample.one_of(_steps(self.transforms, spreads), self.p)


class RandomOrder(Native):
    """Applies all of them, in a random order."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = _listed(self, transforms)

    def _applied(self, sample: Sample, spreads: bool) -> Sample:
        return sample.shuffled(_steps(self.transforms, spreads))


class Identity(Native):
    """Changes nothing."""

    def _apply(self, sample: Sample) -> Sample:
        return sample


class Lambda(Transform):
    """Calls `lambd`, in Python, on each input that has one of `types`, or on all."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    def forward(self, *inputs: Any) -> Any:
        structure, values = _structure.flatten(inputs if len(inputs) > 1 else inputs[0], lambda _: False)
        return _structure.fill(structure, [self.lambd(it) if isinstance(it, self.types) else it for it in values])

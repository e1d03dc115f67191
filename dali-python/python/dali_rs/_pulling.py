"""Drawing items from iterables, one thread at a time."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

_locks: "weakref.WeakValueDictionary[int, threading.Condition]" = weakref.WeakValueDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


def lock_of(source: Any) -> threading.Condition:
    """One lock for all pipelines that use `source`. A closed one may still be in a call."""
    return _locks.setdefault(id(source), threading.Condition())


@dataclass
class Rewinding:
    """Whether each epoch starts the sources again, as under a `DataLoader`. It may change after the wiring."""

    is_on: bool = False


class Replayable:
    """An iterable that can start again, and so can go to any index."""

    def __init__(self, source: Any, start: Callable[[], Iterator[Any]], cycles: bool) -> None:
        self._source, self._start, self._cycles = source, start, cycles
        self._iterator: Iterator[Any] = iter(())
        self._next: int | None = None

    def __call__(self, epoch: int, index: int) -> Any:
        if index != self._next:
            self._iterator = self._endless() if self._cycles else self._start()
            is_periodic = self._cycles and isinstance(self._source, Sequence) and len(self._source) > 0
            passed = index % len(self._source) if is_periodic else index
            next(itertools.islice(self._iterator, passed, passed), None)
        self._next = index + 1
        try:
            return next(self._iterator)
        except StopIteration:
            self._next = index
            raise

    def _endless(self) -> Iterator[Any]:
        def one_pass() -> Iterator[Any]:
            iterator = self._start()
            # The end of an empty source ends the whole chain.
            return itertools.chain([next(iterator)], iterator)

        return itertools.chain.from_iterable(iter(one_pass, None))


class OneWay:
    """An iterator. It is asked to start again only at its end, and may not be able to."""

    def __init__(self, source: Any, rewinding: Rewinding) -> None:
        self._source, self._rewinding = source, rewinding
        self._iterator: Iterator[Any] | None = None
        self._has_ended = False

    def __call__(self, epoch: int, index: int) -> Any:
        starts_again = self._has_ended and self._rewinding.is_on
        if self._iterator is None or starts_again:
            self._iterator = iter(self._source)
        try:
            item = next(self._iterator)
        except StopIteration:
            self._has_ended = True
            if starts_again and index > 0:
                raise RuntimeError(
                    "the source is an iterator that is used up, so it cannot serve another epoch; "
                    "pass a list, a generator function or a data set"
                ) from None
            raise
        self._has_ended = False
        return item

"""What a function runs once `_rewriting` has changed it: `if`, `and`, `or` and `not`, on nodes or plain values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dali_rs._graph import DataNode, Fork, if_else

#: The variable that stands for `return` in a branch.
RESULT = "_dali_result"


class _Mismatch(ValueError):
    pass


def _merged(fork: Fork, then: Any, otherwise: Any) -> Any:
    if then is otherwise:
        return then
    is_alike = type(then) is type(otherwise)
    if is_alike and isinstance(then, str | int | float) and then == otherwise:
        return then
    if is_alike and isinstance(then, dict) and then.keys() == otherwise.keys():
        return {key: _merged(fork, then[key], otherwise[key]) for key in then}
    if is_alike and isinstance(then, list | tuple) and len(then) == len(otherwise):
        items = [_merged(fork, *pair) for pair in zip(then, otherwise, strict=True)]
        return then._make(items) if hasattr(then, "_make") else type(then)(items)
    if all(isinstance(it, DataNode | int | float | np.ndarray | np.number | np.bool_) for it in (then, otherwise)):
        return fork.merged(then, otherwise)
    raise _Mismatch(f"one branch gives {then!r} and the other {otherwise!r}, which cannot be chosen for each sample")


class If:
    """One run of an `if` statement. On a node, both branches run, each from the same variables.

    After `otherwise` and `merge`, the function takes on `values` and deletes the `dropped` variables.
    """

    def __init__(self, condition: Any, assigned: tuple[str, ...], obstacle: str | None) -> None:
        self._fork = Fork(condition) if isinstance(condition, DataNode) else None
        if self._fork and obstacle:
            raise NotImplementedError(f"{obstacle} under an `if` on a node is not supported")
        self._is_true, self._assigned = self._fork is None and bool(condition), assigned
        self.values: dict[str, Any] = {}
        self.dropped: set[str] = set()

    def _own(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {name: variables[name] for name in self._assigned if name in variables}

    def then(self, variables: Mapping[str, Any]) -> bool:
        if self._fork is None:
            return self._is_true
        self.values = self._own(variables)
        self._fork.enter(True)
        return True

    def otherwise(self, variables: Mapping[str, Any]) -> bool:
        if self._fork is None:
            return not self._is_true
        self._after_then = self._own(variables)
        self.dropped = self._after_then.keys() - self.values.keys()
        self._fork.enter(False)
        return True

    def merge(self, variables: Mapping[str, Any]) -> bool:
        if self._fork is None:
            return False
        self._fork.leave()
        own, self.values = self._own(variables), {}
        for name in (name for name in own if name in self._after_then):
            try:
                self.values[name] = _merged(self._fork, self._after_then[name], own[name])
            except _Mismatch as error:
                # Any other variable may never be read again.
                if name == RESULT:
                    raise ValueError(f"in `return`, {error}") from None
        self.dropped = own.keys() - self.values.keys()
        return True


def either(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if not isinstance(condition, DataNode):
        return then() if condition else otherwise()
    fork = Fork(condition)
    return _merged(fork, *fork.define(then, otherwise))


def logical_and(left: Any, right: Callable[[], Any]) -> Any:
    return if_else(left, right, lambda: left) if isinstance(left, DataNode) else left and right()


def logical_or(left: Any, right: Callable[[], Any]) -> Any:
    return if_else(left, lambda: left, right) if isinstance(left, DataNode) else left or right()


def logical_not(value: Any) -> Any:
    return value == 0 if isinstance(value, DataNode) else not value

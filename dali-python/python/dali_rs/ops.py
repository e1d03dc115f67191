"""The operators, as classes that hold arguments."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from dali_rs._in_python import FUNCTIONS
from dali_rs._legacy.spellings import OPERATORS
from dali_rs._operators import SCHEMAS, class_name, function, publish, with_old_names


class _Operator:
    _function: Callable[..., Any]
    #: What its unnamed arguments are, unless they are the first ones of the function.
    _leading_names: tuple[str, ...] | None = None

    def __init__(self, *leading: Any, **arguments: Any) -> None:
        if self._leading_names is not None:
            if len(leading) > len(self._leading_names):
                raise TypeError(f"{type(self).__name__} takes its arguments by name")
            leading, arguments = (), dict(zip(self._leading_names, leading, strict=False)) | arguments
        self._leading, self._arguments = leading, arguments
        self.device, self.preserve = arguments.get("device") or "cpu", bool(arguments.get("preserve"))

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        """An argument that is given here replaces the one that it was made with."""
        given = {name: value for name, value in arguments.items() if value is not None}
        return self._function(*self._leading, *inputs, **self._arguments | given)


class Compose:
    """A chain of operators as one. Each gets the outputs of the one before, on its own `device`."""

    def __init__(self, op_list: Sequence[Callable[..., Any]]) -> None:
        self._operators = list(op_list)

    def __call__(self, *inputs: Any) -> Any:
        values = list(inputs)
        for operator in self._operators:
            result = operator(*values)
            values = list(result) if isinstance(result, list | tuple) else [result]
        return values[0] if len(values) == 1 else values


def _class(name: str, call: Callable[..., Any]) -> type:
    members = {"_function": staticmethod(call), "__doc__": call.__doc__, "__module__": __name__}
    if name.endswith("PythonFunction"):
        members["_leading_names"] = ("function", "num_outputs", "device")
    if name == "ExternalSource":
        members["_leading_names"] = ("source", "num_outputs")
    return type(name.rpartition(".")[2], (_Operator,), members)


_functions = with_old_names({name: function(name) for name in SCHEMAS if not name.startswith("math.")}) | FUNCTIONS
_named = {OPERATORS[name][0] if name in OPERATORS else class_name(name): call for name, call in _functions.items()}
_classes = {name: _class(name, call) for name, call in _named.items()}
publish(__name__, _classes | {"reductions.Rms": _classes["reductions.RMS"]})
experimental = sys.modules[f"{__name__}.experimental"] = sys.modules[__name__]

"""The operators, as classes that hold arguments."""

from collections.abc import Callable, Sequence
from typing import Any

from dali_rs._in_python import FUNCTIONS
from dali_rs._operators import SCHEMAS, class_name, function, publish


class _Operator:
    _function: Callable[..., Any]

    def __init__(self, *leading: Any, **arguments: Any) -> None:
        self._leading, self._arguments = leading, arguments

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        if twice := arguments.keys() & self._arguments.keys():
            raise ValueError(f"`{min(twice)}` was already given when the operator was made")
        if self._leading and type(self).__name__ == "PythonFunction":
            return self._function(*inputs, function=self._leading[0], **self._arguments, **arguments)
        return self._function(*self._leading, *inputs, **self._arguments, **arguments)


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
    return type(class_name(name).rpartition(".")[2], (_Operator,), members)


_functions = {name: function(name) for name in SCHEMAS if not name.startswith("math.")} | FUNCTIONS
publish(__name__, {class_name(name): _class(name, call) for name, call in _functions.items()})

"""Python's operators, on nodes and on batches."""

from collections.abc import Callable
from typing import Any


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return operands[0]._apply(f"math.{name}", operands[::-1] if reflected else operands)

    return apply


class Arithmetic:
    # NumPy then leaves `array + node` to the node.
    __array_ufunc__ = None

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("idiv"), _operator("idiv", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __and__, __rand__ = _operator("and"), _operator("and", reflected=True)
    __or__, __ror__ = _operator("or"), _operator("or", reflected=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", reflected=True)
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __neg__, __abs__ = _operator("neg"), _operator("abs")

    @staticmethod
    def _apply(name: str, operands: Any) -> Any:
        from dali_rs._operators import invoke

        return invoke(name, operands, {})

    def __pos__(self) -> Any:
        return self

    def __hash__(self) -> int:
        return id(self)

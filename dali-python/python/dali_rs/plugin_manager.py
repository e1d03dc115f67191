"""DALI's loader of C++ plug-ins, which are left out on purpose."""

from typing import Any, NoReturn

from dali_rs._legacy.left_out import refusal


def load_library(*arguments: Any, **more: Any) -> NoReturn:
    raise NotImplementedError(refusal(f"{__name__}.load_library"))


def load_directory(*arguments: Any, **more: Any) -> NoReturn:
    raise NotImplementedError(refusal(f"{__name__}.load_directory"))

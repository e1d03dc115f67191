"""Keeping a reader's relative paths pointed where they were when it was defined."""

import glob
import os
import re
from typing import Any

#: These are relative to `file_root`, in the readers that have one.
_UNDER_ROOT = ("files", "filenames", "images")


def working_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def rebased(schema: Any, constants: dict[str, Any], directory: str | None) -> dict[str, Any]:
    """`constants`, with their paths taken from `directory` if the process has left it and the data is there."""
    if directory is None or directory == working_directory():
        return constants
    names = [it["name"] for it in schema["arguments"] if it["kind"].startswith("path")]
    paths = {name: constants[name] for name in names if constants.get(name)}
    listed = next((paths.pop(name) for name in _UNDER_ROOT if name in paths and "file_root" in names), None)
    if listed:
        paths.setdefault("file_root", "")

    def joined(value: Any) -> Any:
        if isinstance(value, list):
            return [joined(path) for path in value]
        return value if _is_remote(value) else os.path.join(directory, value)

    moved = {name: joined(value) for name, value in paths.items()}
    firsts = [value[0] if isinstance(value, list) else value for value in moved.values()]
    if listed:
        firsts.append(os.path.join(moved["file_root"], listed[0] if isinstance(listed, list) else listed))
    # A pipeline that was pickled for another machine finds its data from the working directory there.
    return constants | moved if all(map(_may_exist, firsts)) else constants


def _is_remote(path: str) -> bool:
    return re.match(r"[A-Za-z0-9]{2,}://", path) is not None


def _may_exist(path: str) -> bool:
    """A pattern does if some name starts as it does."""
    start = re.split(r"[{*?\[]", path)[0]
    return _is_remote(path) or os.path.exists(path) or (start != path and any(glob.iglob(start + "*")))

"""Finding the pipeline of a model's module."""

import os
from types import ModuleType


def invoke_autoserialize(head_module: ModuleType, filename: str | os.PathLike[str]) -> None:
    """Saves the one pipeline that the module, or a module that it holds, has marked with `autoserialize`."""
    marked, seen, unseen = set(), {head_module}, [head_module]
    while unseen:
        for value in list(vars(unseen.pop()).values()):
            if isinstance(value, ModuleType) and value not in seen:
                seen.add(value)
                unseen.append(value)
            elif type(value).__name__ == "function" and "_is_autoserialize" in vars(value):
                marked.add(value)
    if len(marked) != 1:
        raise RuntimeError(f"{head_module.__name__} must mark one pipeline with `autoserialize`, but has {len(marked)}")
    marked.pop()().serialize(filename=filename)

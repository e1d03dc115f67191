"""Which of Python's sources a checkpoint can take back to where they stood."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

from dali_rs._native import DaliError
from dali_rs._sources import Pulled
from dali_rs._warning import warn


def field(checkpoint: str | None, *keys: str) -> Any:
    """A value in a checkpoint, or None. What is wrong with a damaged one is for the engine to say."""
    try:
        value = json.loads(checkpoint or "")
        for key in keys:
            value = value[key]
    except (KeyError, TypeError, ValueError):
        return None
    return value


def check_resumable(checkpoint: str | None, sources: Sequence[Pulled]) -> None:
    if not field(checkpoint, "progress", "total_batches"):
        return
    is_between_epochs = field(checkpoint, "progress", "batch") == 0
    for source in (it.source for it in sources if it.goes_one_way()):
        # A class with an `__iter__` of its own starts each epoch there.
        if is_between_epochs and inspect.isfunction(getattr(type(source), "__iter__", None)):
            continue
        message = (
            f"the external source {source!r:.80} cannot be taken to the checkpoint's place; pass a list, a generator "
            "function, a data set, or a callable that is told its item"
        )
        # Their owners may have put the sources there themselves.
        if field(checkpoint, "version") == 1:
            warn(message)
            continue
        error = DaliError(message)
        error.kind = "Checkpoint"
        raise error

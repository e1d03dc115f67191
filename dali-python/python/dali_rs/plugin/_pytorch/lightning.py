"""Keeping Lightning's count of batches and the loader's in agreement.

Lightning tells a loader nothing of its own loop, so these look for it among the callers.
"""

import sys
from typing import Any

_FRAMES_SEARCHED = 8


def fit_loop() -> Any:
    """The training loop that is saving or loading the loader's state, or None."""
    frame = sys._getframe()
    for _ in range(_FRAMES_SEARCHED):
        if frame.f_back is None:
            break
        frame = frame.f_back
        if frame.f_globals.get("__name__", "").endswith(
            ("lightning.pytorch.loops.fit_loop", "lightning.loops.fit_loop")
        ):
            return frame.f_locals.get("self")
    return None


def holds_a_batch(loop: Any) -> bool:
    """From a loader with no length it takes one batch ahead, which a checkpoint must not count."""
    return bool(getattr(getattr(loop, "_data_fetcher", None), "batches", None))


def resumed_epoch(loop: Any) -> int:
    """The epoch whose batches it asks for next. It may ask before it calls `set_epoch`."""
    epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress
    return int(epochs.processed) + bool(batches.is_last_batch and epochs.started > epochs.processed)


def recount(loop: Any, batches: int, left: int) -> None:
    """It ends an epoch by counting batches, and on another number of ranks its old count would cut that short."""
    progress = loop.epoch_loop.batch_progress
    if loop.trainer.limit_train_batches == 1.0 and isinstance(loop.trainer.limit_train_batches, float):
        shift = batches - left - progress.current.ready
        for name in ("ready", "started", "processed", "completed"):
            setattr(progress.current, name, getattr(progress.current, name) + shift)

"""This process among those of `torch.distributed`."""

import collections
import contextlib
import datetime
import json
from typing import Any

import torch

from dali_rs._warning import warn

#: How long a rank that saves its state waits for another to begin.
_PATIENCE = datetime.timedelta(seconds=30)

#: The loaders of each description that this process has begun.
_begun: collections.Counter[str] = collections.Counter()


def current() -> tuple[int, int]:
    """The rank, and the number of ranks."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


class OrderKeys:
    """The keys that the seeds of all ranks give their shards' orders.

    With them, one rank's state says what every rank has seen. They go through the process group's store, since a
    collective would hang a job in which only one rank saves.
    """

    def __init__(self, description: str, shard: int, shards: int, keys: list[int]) -> None:
        _begun[description] += 1
        self._names = [f"dali_rs/{description}/{_begun[description]}/{other}" for other in range(shards)]
        self._store: Any = torch.distributed.distributed_c10d._get_default_store()
        self._all: list[list[int]] | None = None
        # The store's host may have finished already, and then it needs no keys.
        with contextlib.suppress(RuntimeError):
            self._store.set(self._names[shard], json.dumps(keys))

    def gathered(self) -> list[list[int]]:
        """Each shard's, or none."""
        if self._all is None:
            try:
                self._store.wait(self._names, _PATIENCE)
                self._all = [json.loads(self._store.get(name)) for name in self._names]
            except RuntimeError:
                self._all = []
                warn(
                    "not every rank has begun this loader, so its state resumes on another number of ranks "
                    "only if all have the same seed"
                )
        return self._all

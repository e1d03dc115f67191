"""`pin_memory`. The memory is PyTorch's, whose allocator knows when a copy from it has ended."""

import copy
from collections.abc import MutableMapping
from typing import Any

import torch


def pinned(batch: Any) -> Any:
    """`batch`, with each tensor on the host in pinned memory. An object with a `pin_memory` method pins itself."""
    if isinstance(batch, torch.Tensor):
        return batch if batch.is_cuda else batch.pin_memory()
    if hasattr(batch, "pin_memory"):
        return batch.pin_memory()
    if isinstance(batch, MutableMapping):
        twin = copy.copy(batch)
        twin.update({key: pinned(value) for key, value in batch.items()})
        return twin
    if isinstance(batch, list | tuple):
        return getattr(type(batch), "_make", type(batch))(map(pinned, batch))
    return batch

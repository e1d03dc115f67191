"""What tells one worker's eager random numbers from another's."""

import os
import sys

#: The seed of the item that this worker process of ours is making.
item_seed: int | None = None

#: For each fork that led to this process, how many its parent had made before.
forks: tuple[int, ...] = ()
_children = 0


def worker() -> tuple[int, ...]:
    """Numbers that differ for each worker, epoch and rank of a loader, and repeat when the job does."""
    if item_seed is not None:
        return (item_seed,)
    data, distributed = sys.modules.get("torch.utils.data"), sys.modules.get("torch.distributed")
    if not (info := data and data.get_worker_info()):
        return ()
    is_shared = distributed and distributed.is_available() and distributed.is_initialized()
    # A spawned worker has no process group, but launchers leave the rank in its environment.
    rank = str(distributed.get_rank()) if distributed and is_shared else os.environ.get("RANK", "")
    return info.seed % 2**64, int(rank) if rank.isdecimal() else 0


def _count_child() -> None:
    global _children
    _children += 1


def _enter_child() -> None:
    global forks, _children
    forks, _children = (*forks, _children), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_parent=_count_child, after_in_child=_enter_child)

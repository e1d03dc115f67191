"""The loader, given a data set and PyTorch's arguments."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch

from dali_rs._dataset import _innermost
from dali_rs._warning import warn
from dali_rs.plugin._pytorch.datasets import Recipe
from dali_rs.plugin._pytorch.loader import DataLoader
from dali_rs.plugin._pytorch.pinning import pinned

_STATE_VERSION = 1


class DatasetLoader(DataLoader):
    """What `DataLoader(dataset, ...)` gives if there is no sampler."""

    _gives_lone_output_bare = True

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(type(dataset), "__getitem__"):
            raise TypeError(
                f"expected a pipeline or a data set with items, but got {type(dataset).__name__}; "
                "`fn.external_source` takes iterables"
            )
        if sampler is not None and shuffle:
            raise ValueError("`sampler` and `shuffle` cannot be used together")
        if batch_sampler is not None and (batch_size != 1 or shuffle or sampler is not None or drop_last):
            raise ValueError("`batch_sampler` cannot be used with `batch_size`, `shuffle`, `sampler` or `drop_last`")
        if batch_size is None or operator.index(batch_size) < 1 or operator.index(num_workers) < 0:
            raise ValueError(f"`batch_size` {batch_size} must be 1 or more, and `num_workers` {num_workers} 0 or more")
        context = multiprocessing_context
        method = context.get_start_method() if hasattr(context, "get_start_method") else context
        collate_fn = None if collate_fn is torch.utils.data.default_collate else collate_fn
        self._recipe = Recipe(dataset, collate_fn, num_workers, worker_init_fn, method, prefetch_factor)
        self._seed = int(torch.randint(2**62, (), generator=generator, device=generator.device if generator else "cpu"))
        self.num_workers, self.batch_size, self.drop_last, self.pin_memory = (
            num_workers,
            batch_size,
            drop_last,
            pin_memory,
        )
        self._start(bool(shuffle), sampler, batch_sampler)

    def _start(self, shuffle: bool, sampler: Any, batch_sampler: Any) -> None:
        order, sampling = range(len(self.dataset)), {"random_shuffle": shuffle}
        pipeline, arguments = self._recipe.pipeline(order, sampling, batch_size=self.batch_size, seed=self._seed)
        super().__init__(pipeline, drop_last=self.drop_last, pin_memory=self.pin_memory, **arguments)

    def _warn_of_ranks(self, count: int, is_whole: bool) -> None:
        warn(
            f"with no `sampler`, each of the {count} ranks gets its own shard, where PyTorch's loader gives each all "
            "samples; for that, pass `sampler=range(len(dataset))`"
        )

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"seed": self._seed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # The seed was drawn from PyTorch's generator, which a restarted job need not have in the same state.
        if state.get("seed", self._seed) != self._seed:
            self._pipeline.close()
            self._seed = self._pipeline.seed = state["seed"]
        super().load_state_dict(state)

    @property
    def dataset(self) -> Any:
        return self._recipe.dataset

    def class_names(self) -> list[str]:
        return [str(name) for name in getattr(_innermost(self.dataset), "classes", [])]


class _OfOneOrder(DataLoader):
    _gives_lone_output_bare = True

    def _warn_of_ranks(self, count: int, is_whole: bool) -> None:
        """The sampler has done the sharing."""


class SampledLoader(DatasetLoader):
    """What it gives with a sampler. Each epoch has a pipeline of its own, for the indices that the sampler gives."""

    def _start(self, shuffle: bool, sampler: Any, batch_sampler: Any) -> None:
        self._sampler, self.batch_sampler, self.collate_fn = sampler, batch_sampler, self._recipe.collate_fn
        self._inner: DataLoader | None = None
        #: The epoch, and the batches that were given of it.
        self._epoch, self._taken = 0, 0
        self._is_under_way = False
        self.is_padding = torch.zeros(0, dtype=torch.bool)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inner": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _seed_of(self, *place: int) -> int:
        return int(np.random.SeedSequence([self._seed, *place]).generate_state(1, np.uint64)[0] >> 2)

    def _batches(self) -> list[list[Any]]:
        # A sampler that uses PyTorch's own generator then draws the same again after a restart.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self._seed_of(self._epoch))
            if self.batch_sampler is not None:
                return [list(batch) for batch in self.batch_sampler]
            order = list(self._sampler)
        end = len(order) - len(order) % self.batch_size * self.drop_last
        return [order[start : start + self.batch_size] for start in range(0, end, self.batch_size)]

    def _loader(self, order: list[Any], size: int, collate_fn: Any) -> DataLoader:
        recipe = Recipe(**vars(self._recipe) | {"collate_fn": collate_fn})
        settings = {"batch_size": size, "seed": self._seed_of(self._epoch, self._taken + 1), "last_batch": "partial"}
        pipeline, arguments = recipe.pipeline(order, {"num_shards": 1}, **settings)
        return _OfOneOrder(pipeline, **arguments)

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        count = len(self._sampler)
        return count // self.batch_size if self.drop_last else -(-count // self.batch_size)

    def __iter__(self) -> Iterator[Any]:
        self.close()
        batches, self._is_under_way = self._batches()[self._taken :], True
        if batches:
            sizes, collate = [len(batch) for batch in batches], self._recipe.collate_fn
            is_regular = sizes[:-1] == sizes[:1] * (len(sizes) - 1) and 0 < sizes[-1] <= sizes[0]
            inner = self._inner = self._loader(
                [*itertools.chain(*batches)], max(sizes), collate if is_regular else list
            )
            source = iter(inner) if is_regular else itertools.chain.from_iterable(inner)
            for left, size in zip(reversed(range(len(sizes))), sizes, strict=True):
                if self._inner is not inner:
                    raise RuntimeError(
                        "the loader has been closed, restored or iterated over again since this epoch began"
                    )
                batch = (
                    next(source)
                    if is_regular
                    else (collate or torch.utils.data.default_collate)([*itertools.islice(source, size)])
                )
                self._taken, self.is_padding = self._taken + 1, torch.zeros(size, dtype=torch.bool)
                if not left:
                    self.close()
                yield pinned(batch) if self.pin_memory and torch.cuda.is_available() else batch
        else:
            self.close()

    def close(self) -> None:
        if self._inner is not None:
            self._inner.close()
        if self._is_under_way:
            self._epoch, self._taken = self._epoch + 1, 0
        self._inner, self._is_under_way = None, False

    @property
    def epoch(self) -> int:
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        if operator.index(epoch) < 0:
            raise ValueError(f"`epoch` must not be negative, but is {epoch}")
        self.close()
        self._epoch, self._taken = epoch, self._taken if epoch == self._epoch else 0
        for sampler in (self._sampler, self.batch_sampler, getattr(self.batch_sampler, "sampler", None)):
            getattr(sampler, "set_epoch", id)(epoch)

    @property
    def sampler(self) -> Any:
        return self._sampler

    def state_dict(self) -> dict[str, Any]:
        return {"version": _STATE_VERSION, "seed": self._seed, "epoch": self._epoch, "batches": self._taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state.get("version") != _STATE_VERSION:
            raise ValueError(f"that is no state of a loader with a sampler, of version {_STATE_VERSION}")
        self.set_epoch(state["epoch"])
        self._seed, self._taken = state["seed"], state["batches"]

    def explain(self) -> str:
        return self._loader([0], self.batch_size, self._recipe.collate_fn).explain()

    def statistics(self) -> str:
        return "no epoch is under way" if self._inner is None else self._inner.statistics()


def kind_for(*arguments: Any, **named: Any) -> type[DatasetLoader]:
    samplers = [*arguments[3:5], named.get("sampler"), named.get("batch_sampler")]
    return SampledLoader if any(it is not None for it in samplers) else DatasetLoader

"""A pipeline in the place of PyTorch's loader."""

import copy
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, overload

import torch

from dali_rs import _native, _structure
from dali_rs._dataset import Indexed
from dali_rs._resuming import field
from dali_rs._sources import Fed, Pulled
from dali_rs._warning import warn
from dali_rs.pipeline import Pipeline
from dali_rs.plugin._pytorch import lightning, ranks
from dali_rs.plugin._pytorch.batches import Converter, as_labels, chosen, output_paths, samples_of
from dali_rs.plugin._pytorch.pinning import pinned
from dali_rs.tensors import TensorList


class DataLoader:
    """Stands where a `torch.utils.data.DataLoader` stood: each iteration over it is one epoch of `pipeline`.

    A batch has the structure of the pipeline's outputs. Under `torch.distributed`, readers with no shards of their
    own take the rank's, and the last batch is padded so that all ranks take as many steps. `is_padding` then marks
    the repeats in the batch that was given last.

    drop_last
        Leaves out the last batch if it is short.
    labels
        The outputs to give as `int64` of shape `[n]`: a position or key, a tuple for a nested one, or a list of those.
    ragged
        The outputs to give as lists of tensors, even in a batch whose shapes happen to agree.
    collate_fn
        Makes each batch from the list of its samples, as in PyTorch.
    pin_memory
        Puts the tensors that are on the host in pinned memory, as in PyTorch.

    In place of a pipeline it takes a data set, with the arguments of PyTorch's loader. torchvision's `ImageFolder` with
    `dali_rs.transforms` then runs as one pipeline of operators, on `num_workers` threads.
    """

    #: Lightning reads it from any loader that has a `sampler`.
    batch_sampler: Any = None
    pin_memory = False
    _gives_lone_output_bare = False

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        first = arguments[0] if arguments else named.get("dataset")
        if cls is not DataLoader or first is None or isinstance(first, Pipeline):
            return super().__new__(cls)
        from dali_rs.plugin._pytorch.dataset_loader import kind_for

        return super().__new__(kind_for(*arguments, **named))

    @overload
    def __init__(self, pipeline: Pipeline, *, labels: Any = ..., ragged: Any = ..., **arguments: Any) -> None: ...

    @overload
    def __init__(self, dataset: Any, *arguments: Any, **named: Any) -> None: ...

    def __init__(  # type: ignore[misc]
        self,
        pipeline: Pipeline,
        *,
        drop_last: bool = False,
        labels: Any = None,
        ragged: Any = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
    ) -> None:
        paths = output_paths(pipeline)
        self._labels = set() if labels is None else chosen("labels", labels, paths)
        always = set() if ragged is None else chosen("ragged", ragged, paths)
        self._convert = Converter(pipeline, always, "; name it in `ragged` to have one from the first batch")
        self.batch_size, self.drop_last, self.collate_fn = pipeline.batch_size, drop_last, collate_fn
        self.pin_memory = bool(pin_memory)
        self.is_padding = torch.zeros(0, dtype=torch.bool)
        self._last_batch = "drop" if drop_last else pipeline._settings["last_batch"]
        # Whoever feeds a pipeline goes on feeding the one that they hold.
        self._pipeline = pipeline if pipeline._actions(Fed) else copy.copy(pipeline)
        pipeline._built, self._pipeline._built = None, pipeline._built
        self._wanted_epoch: int | None = None
        self._forget_the_run()

    def _forget_the_run(self) -> None:
        self._rank: tuple[int, int] | None = None
        self._order_keys: ranks.OrderKeys | None = None
        #: Stands for the iteration that is under way.
        self._turn: object | None = None
        self._is_begun = self._has_run = False
        self._before_last_batch: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_order_keys": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_convert" not in state:
            # The first release kept nothing but its pipeline.
            DataLoader.__init__(self, state["_pipeline"])
        vars(self).update(state)
        self._pipeline = copy.copy(self._pipeline)
        self._forget_the_run()

    def _engine(self, follows_rank: bool = False, **changes: Any) -> _native.Pipeline:
        """The pipeline's engine. Once the loader has run, only a new iteration or state may move it."""
        pipeline = self._pipeline
        pipeline._leave_fork()
        if not pipeline._built:
            self._forget_the_run()
        rank = ranks.current()
        may_move = follows_rank or not self._has_run
        if changes or (may_move and (rank != self._rank or pipeline._is_on_another_device())):
            if self._has_run and not changes and self._wanted_epoch is None:
                self._wanted_epoch = pipeline._engine().epochs()["epoch"] + self._is_begun
            self._join(rank, changes)
        return pipeline._engine(is_paused=True)

    def _join(self, rank: tuple[int, int], changes: dict[str, Any]) -> None:
        pipeline, before = self._pipeline, self._pipeline._settings
        is_whole = any(reader.constants.get("num_shards") == 1 for reader in pipeline._readers())
        last_batch = self._last_batch or ("pad" if rank[1] > 1 else None)
        pipeline._change(rank=rank, last_batch=last_batch, shards_readers=not is_whole, rewinds=True, **changes)
        try:
            pipeline._engine(is_paused=True)
        except BaseException:
            pipeline._settings = before
            raise
        if rank != self._rank:
            self._order_keys = None
            if rank[1] > 1:
                self._warn_of_ranks(rank[1], is_whole)
        self._rank, self._turn, self._is_begun = rank, None, False

    def _warn_of_ranks(self, count: int, is_whole: bool) -> None:
        if is_whole:
            warn(f"the reader has `num_shards=1`, so each of the {count} ranks gets all of its samples")

    def __len__(self) -> int:
        batches = self._engine().epochs()["batches"]
        sources = self._pipeline._actions(Pulled | Fed)
        if batches is None and sources and not self._pipeline._readers() and not self._pipeline._settings["continuous"]:
            batches = self._batches_of_lists(sources)
        if batches is None:
            raise TypeError("the pipeline has no reader, so the length of its epoch is not known")
        return batches

    def _batches_of_lists(self, sources: list[Any]) -> int | None:
        if not all(isinstance(it, Pulled) and isinstance(it.source, list | tuple) for it in sources):
            return None
        finite = [it for it in sources if it.cycle != "quiet"]
        if not finite or len({it.batch for it in sources}) > 1:
            return None
        count, size = min(len(it.source) for it in finite), 1 if sources[0].batch else self.batch_size
        return count // size if self._last_batch == "drop" else -(-count // size)

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self)

    def _begin(self) -> object:
        engine = self._engine(follows_rank=True)
        if self._wanted_epoch is None and self._is_begun:
            self._pipeline.reset()
        self._enter_wanted_epoch(engine)
        keys = engine.order_keys()
        if self._order_keys is None and keys and 1 < keys[1] <= ranks.current()[1]:
            size, places = engine.epochs()["samples_in_all_shards"], len(self._pipeline._calls)
            self._order_keys = ranks.OrderKeys(f"{size}-{self.batch_size}-{places}", *keys)
        self._is_begun = self._has_run = True
        self._turn = object()
        return self._turn

    def _enter_wanted_epoch(self, engine: _native.Pipeline) -> None:
        epoch, self._wanted_epoch = self._wanted_epoch, None
        if epoch is not None and (self._is_begun or epoch != engine.epochs()["epoch"]):
            self._pipeline._running().has_setup_ended = False
            engine.set_epoch(epoch)
            self._is_begun, self._turn = False, None

    def _step(self, is_first: bool, keeps_place: bool) -> list[TensorList] | None:
        self._before_last_batch = self._pipeline.checkpoint() if keeps_place else None
        outputs = self._pipeline._next_or_dry(is_first)
        if outputs is not None:
            self.is_padding = torch.tensor(outputs[0].is_padding())
            return outputs
        if self._wanted_epoch == self._pipeline._engine().epochs()["epoch"]:
            self._wanted_epoch = None
        self._pipeline.reset()
        self._is_begun, self._turn = False, None
        return None

    def _collated(self, outputs: list[TensorList]) -> Any:
        nested = self._pipeline._structure
        if self.collate_fn is None:
            values = [as_labels(it) if at in self._labels else self._convert(at, it) for at, it in enumerate(outputs)]
            if nested == 0 and self._gives_lone_output_bare:
                return values[0]
            return values if nested is None or _structure.is_flat(nested) else _structure.fill(nested, values)
        columns = [as_labels(it) if at in self._labels else samples_of(it) for at, it in enumerate(outputs)]
        samples = zip(*columns, strict=True)
        return self.collate_fn([it if nested is None else _structure.fill(nested, it) for it in samples])

    @property
    def epoch(self) -> int:
        """The current epoch, or the one that is about to start."""
        return self._engine().epochs()["epoch"] if self._wanted_epoch is None else self._wanted_epoch

    def set_epoch(self, epoch: int) -> None:
        """Makes `epoch` the next one. Without it, each epoch follows the last. A state loaded in `epoch` stays."""
        if operator.index(epoch) < 0:
            raise ValueError(f"`epoch` must not be negative, but is {epoch}")
        self._wanted_epoch = operator.index(epoch)

    @property
    def sampler(self) -> "_Sampler":
        """Where trainers call `set_epoch`."""
        return _Sampler(self)

    @property
    def dataset(self) -> Any:
        """The object that `readers.dataset` reads or, for another reader, the range of its samples in all shards."""
        if readers := self._pipeline._actions(Indexed):
            return readers[0].dataset
        if not self._pipeline._readers():
            raise AttributeError("the pipeline has no reader, so it has no `dataset`")
        return range(self._engine().epochs()["samples_in_all_shards"] or 0)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was given. Any rank's state serves all, on any number of ranks."""
        engine = self._engine()
        if self._turn is None or self._wanted_epoch != engine.epochs()["epoch"]:
            self._enter_wanted_epoch(engine)
        if self._before_last_batch and lightning.holds_a_batch(lightning.fit_loop()):
            checkpoint = self._before_last_batch
        else:
            checkpoint = engine.checkpoint(None, self._order_keys.gathered() if self._order_keys else [])
        return {"checkpoint": checkpoint} | ({"ragged": sorted(self._convert.ragged)} if self._convert.ragged else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The next iteration gives the rest of that epoch."""
        checkpoint, loop = state["checkpoint"], lightning.fit_loop()
        self._convert.ragged.update(state.get("ragged", []))
        self._wanted_epoch = None
        if ranks.current()[1] == 1 and field(checkpoint, "sharing", "rank", "count") != 1 and loop is None:
            # The process group may be yet to come, so the state is not tried on one rank unless that is used.
            if field(checkpoint, "progress") and not self._has_run and not self._pipeline._goes_one_way():
                self._pipeline.close()
                self._pipeline._change(checkpoint=checkpoint)
                return
        epochs = self._engine(checkpoint=checkpoint).epochs()
        if loop is not None:
            self._wanted_epoch = lightning.resumed_epoch(loop)
            left = epochs["batches_left_after_regrouping"]
            if left is not None and self._wanted_epoch == epochs["epoch"]:
                lightning.recount(loop, len(self), left)

    def class_names(self) -> list[str]:
        """The name of each of the reader's classes, if they have names."""
        return self._engine().class_names()

    def explain(self) -> str:
        """The graph as it will run, with the steps that run in Python."""
        return self._pipeline.explain()

    def statistics(self) -> str:
        """A report on the queue and, with `profile=True`, on each operator's time."""
        return self._engine().statistics()

    def close(self) -> None:
        """Stops its threads and workers. Another iteration starts them again, with the next epoch."""
        self._pipeline._leave_fork()
        if self._pipeline._built and self._has_run and self._wanted_epoch is None:
            self._wanted_epoch = self.epoch + self._is_begun
        self._turn = None
        self._pipeline.close()


class _Sampler:
    def __init__(self, loader: DataLoader) -> None:
        self.set_epoch = loader.set_epoch


class _Epoch:
    """One iteration. It begins at its first batch, since trainers call `set_epoch` after `iter`."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._turn: object | None = None
        self._has_ended = self._keeps_place = self._pins = False

    def __iter__(self) -> "_Epoch":
        return self

    def __next__(self) -> Any:
        loader, is_first = self._loader, self._turn is None
        if self._has_ended:
            raise StopIteration
        if is_first:
            self._turn = loader._begin()
            self._pins = loader.pin_memory and torch.cuda.is_available()
            if loader.pin_memory and not self._pins:
                warn("`pin_memory` does nothing, since PyTorch has no GPU")
            uses_lightning = "lightning" in sys.modules or "pytorch_lightning" in sys.modules
            self._keeps_place = uses_lightning and loader._engine().epochs()["batches"] is None
        elif self._turn is not loader._turn:
            raise RuntimeError("the loader has been closed, restored or iterated over again since this epoch began")
        outputs = loader._step(is_first, self._keeps_place)
        self._has_ended = outputs is None
        if outputs is None:
            raise StopIteration
        batch = loader._collated(outputs)
        return pinned(batch) if self._pins else batch

    def close(self) -> None:
        """Ends it, as that of a generator does."""
        self._has_ended = True

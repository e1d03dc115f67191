"""What DALI's iterators share."""

import functools
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Self

import numpy as np

from dali_rs import _native
from dali_rs._resuming import field
from dali_rs._sources import Fed, Pulled
from dali_rs.pipeline import Pipeline
from dali_rs.tensors import TensorList


class LastBatchPolicy(Enum):
    """What becomes of a short last batch."""

    FILL = "pad"
    DROP = "drop"
    PARTIAL = "partial"


class _DaliBaseIterator:
    """DALI's iterator: each step is a list with, for each pipeline, a dict from `output_map` to arrays.

    An epoch is the pipeline's own, and a filled last batch repeats its last sample. A `size` that takes another
    number of steps cuts the data into epochs of that size instead, each of which goes on where the last one stopped.
    """

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
    ) -> None:
        self._last_batch_policy = LastBatchPolicy.PARTIAL if fill_last_batch is False else last_batch_policy
        self._pipes = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        first = self._pipes[0]
        self.batch_size = first.batch_size
        self._given_size, self._resets = int(size), auto_reset in (True, "yes")
        self._pads = any(reader.constants.get("pad_last_batch") for reader in first._readers())
        for pipeline in self._pipes:
            # With no seed, DALI's ranks draw different numbers.
            rank = self._rank() if self._rank()[1] > 1 and not pipeline._is_seeded else None
            pipeline._change(last_batch=self._last_batch_policy.value, rank=rank, shards_readers=False)
            pipeline._engine(is_paused=True)
            if reader_name is not None:
                pipeline.epoch_size(reader_name)
        self._runs_on = self._given_size > 0 and self._length() != self._own_steps() and not self._cuts_only_padding()
        is_stream = self._runs_on and first._readers() and not self._pads and not first._actions(Pulled | Fed)
        for pipeline in self._pipes:
            if is_stream and field(pipeline._settings["checkpoint"], "pipeline", "`continuous`") != "false":
                pipeline._change(continuous=True)
            pipeline._engine().start()
        self._steps, self._has_ended, self._has_run = self._resumed_steps(), False, False
        self._describe(reader_name, last_batch_padded, prepare_first_batch)

    def _describe(self, reader_name: str | None, last_batch_padded: bool, prepare_first_batch: bool) -> None:
        """What subclasses read of DALI's iterator."""
        self._reader_name, self._num_gpus, self._size = reader_name, len(self._pipes), self._own_size()
        self._auto_reset, self._prepare_first_batch = "yes" if self._resets else "no", prepare_first_batch
        self._last_batch_padded, self._counter = self._pads or last_batch_padded, self._samples_given()
        if reader_name is not None:
            metas = [pipeline.reader_meta(reader_name) for pipeline in self._pipes]
            self._size_no_pad, self._shards_num = metas[0]["epoch_size"], metas[0]["number_of_shards"]
            self._shards_id = np.array([meta["shard_id"] for meta in metas])
            self._is_stick_to_shard = metas[0]["stick_to_shard"]
            self._shard_sizes_per_gpu = np.diff(np.arange(self._shards_num + 1) * self._size_no_pad // self._shards_num)

    def _name_outputs(self, output_map: Sequence[str]) -> None:
        if len(set(output_map)) != len(output_map):
            raise ValueError("the names in `output_map` must differ")
        self.output_map, self._output_categories = list(output_map), set(output_map)

    def _rank(self) -> tuple[int, int]:
        return 0, 1

    def _convert(self, pipeline: int, output: int, batch: TensorList) -> Any:
        """The framework's array for a batch."""
        return batch

    def _samples_given(self) -> int:
        return self._steps * self.batch_size * (1 if self._reader_name else len(self._pipes))

    def _epochs(self) -> list[Any]:
        return [pipeline._engine().epochs() for pipeline in self._pipes]

    def _own_steps(self) -> int | None:
        steps = [epochs["batches"] for epochs in self._epochs()]
        return None if None in steps else max(steps)

    def _cuts_only_padding(self) -> bool:
        steps = self._own_steps()
        return steps is not None and self._length() < steps and self._given_size == self._own_samples()

    def _own_samples(self) -> int:
        return sum(epochs["samples"] for epochs in self._epochs())

    def _resumed_steps(self) -> int:
        checkpoint = self._pipes[0]._settings["checkpoint"]
        if self._runs_on:
            return (field(checkpoint, "progress", "total_batches") or 0) % max(self._length(), 1)
        return field(checkpoint, "progress", "batch") or 0

    @property
    def size(self) -> int:
        """The samples that the first pipeline has in an epoch, with those that even out the shards, or -1."""
        return self._own_size()

    def _own_size(self) -> int:
        if self._given_size > 0:
            return self._given_size
        keys, epochs = self._pipes[0]._engine().order_keys(), self._epochs()[0]
        if keys and self._last_batch_policy == LastBatchPolicy.DROP:
            return int(epochs["samples_in_all_shards"] // keys[1])
        if keys and (self._pads or self._last_batch_policy == LastBatchPolicy.FILL):
            return int(-(-epochs["samples_in_all_shards"] // keys[1]))
        return epochs["samples"] or -1

    def __len__(self) -> int:
        return self._length()

    def _length(self) -> int:
        """Subclasses replace `__len__`, with one that needs a finished iterator."""
        step = self.batch_size * len(self._pipes)
        given = (
            self._given_size // step
            if self._last_batch_policy == LastBatchPolicy.DROP
            else -(-self._given_size // step)
        )
        steps = given if self._given_size > 0 else self._own_steps()
        if steps is None:
            raise TypeError("the pipeline has no reader, so the length of its epoch is not known; pass `size`")
        return steps

    def _is_complete(self) -> bool:
        """Whether it has given all steps of an epoch whose length is known."""
        is_known = self._given_size > 0 or (self._own_steps() is not None and not self._is_endless())
        return is_known and self._steps >= self._length()

    def _is_endless(self) -> bool:
        return bool(self._pipes[0]._settings["continuous"])

    def __iter__(self) -> Self:
        # A trainer that counts the steps never sees the end of an epoch.
        if self._has_ended or (self._has_run and self._is_complete()):
            self.reset()
        return self

    def __next__(self) -> Any:
        is_cut = self._given_size > 0 and self._steps >= self._length()
        steps = [] if is_cut else [self._next_of(pipeline) for pipeline in self._pipes]
        # Under PARTIAL, one shard may have a batch more than another.
        given = [
            (functools.partial(self._convert, place), step) for place, step in enumerate(steps) if step is not None
        ]
        if not given:
            self._has_ended = True
            if self._resets:
                self.reset()
            raise StopIteration
        if len(given[0][1]) != len(self.output_map):
            raise ValueError(f"`output_map` has {len(self.output_map)} names, but there are {len(given[0][1])} outputs")
        left, batches = self._samples_left(), []
        self._steps, self._has_run = self._steps + 1, True
        self._counter = self._samples_given()
        for convert, step in given:
            if left is None or left > 0:
                batches.append(dict(zip(self.output_map, self._trimmed(convert, step, left), strict=True)))
                left = None if left is None else left - self.batch_size
        return batches

    def next(self) -> Any:
        return self.__next__()

    def _next_of(self, pipeline: Pipeline) -> list[TensorList] | None:
        try:
            step = pipeline._next_or_dry(is_first=self._steps == 0)
        except IndexError:
            # A callable that indexes a list of `size` items has come to its end.
            if not (self._runs_on and self._has_run and self._steps == 0) or pipeline._readers():
                raise
            step = None
        if step is None and self._runs_on and (self._steps == 0 or not pipeline._has_source_ended()):
            pipeline.reset()
            step = pipeline._next_or_dry(is_first=False)
        return step

    def _samples_left(self) -> int | None:
        """Those of `size`, if the last batch is cut to that."""
        if self._given_size <= 0 or self._last_batch_policy != LastBatchPolicy.PARTIAL:
            return None
        # A size that was divided among the shards may be one short.
        if not self._runs_on and self._own_samples() <= self._given_size + 1:
            return None
        return self._given_size - self._steps * self.batch_size * len(self._pipes)

    def _trimmed(
        self, convert: Callable[[int, TensorList], Any], step: list[TensorList], most: int | None
    ) -> list[Any]:
        if self._last_batch_policy == LastBatchPolicy.PARTIAL:
            kept = [place for place, is_padding in enumerate(step[0].is_padding()) if not is_padding][:most]
            if not kept:
                # The reader pads so that all ranks take as many steps, and so this one takes an empty one.
                return [convert(output, batch)[:0] for output, batch in enumerate(step)]
            if len(kept) < len(step[0]):
                step = [TensorList(_native.Batch([batch[place] for place in kept])) for batch in step]
        return [convert(output, batch) for output, batch in enumerate(step)]

    def reset(self) -> None:
        """Starts the next epoch."""
        step = self.batch_size * len(self._pipes)
        drops = self._last_batch_policy == LastBatchPolicy.DROP and self._given_size % step and self._is_complete()
        for pipeline in self._pipes:
            if not self._runs_on or pipeline._has_source_ended():
                pipeline.reset()
            elif drops and not pipeline._readers():
                pipeline._next_or_dry(is_first=False)
        self._steps, self._counter, self._has_ended = 0, 0, False

    def checkpoints(self) -> list[str]:
        """One for each pipeline."""
        return [pipeline.checkpoint() for pipeline in self._pipes]

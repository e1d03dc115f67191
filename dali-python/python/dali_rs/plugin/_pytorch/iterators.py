"""DALI's iterators."""

from collections.abc import Sequence
from typing import Any, Self

from dali_rs import _native
from dali_rs._resuming import field
from dali_rs._sources import Fed, Pulled
from dali_rs.pipeline import Pipeline
from dali_rs.plugin._pytorch import ranks
from dali_rs.plugin._pytorch.batches import Converter
from dali_rs.plugin.base_iterator import LastBatchPolicy
from dali_rs.tensors import TensorList


class DALIGenericIterator:
    """DALI's iterator: each step is a list with, for each pipeline, a dict from `output_map` to tensors.

    An epoch is the pipeline's own, and a filled last batch repeats its last sample. A `size` that takes another
    number of steps cuts the data into epochs of that size instead, each of which goes on where the last one stopped.
    """

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str],
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        dynamic_shape: bool = False,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
    ) -> None:
        if len(set(output_map)) != len(output_map):
            raise ValueError("the names in `output_map` must differ")
        self._policy = LastBatchPolicy.PARTIAL if fill_last_batch is False else last_batch_policy
        self._pipelines = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        first = self._pipelines[0]
        self.output_map, self.batch_size = list(output_map), first.batch_size
        self._given_size, self._auto_reset = int(size), auto_reset in (True, "yes")
        self._pads = any(reader.constants.get("pad_last_batch") for reader in first._readers())
        self._converters = [Converter(pipeline) for pipeline in self._pipelines]
        for pipeline in self._pipelines:
            # With no seed, DALI's ranks draw different numbers.
            rank = ranks.current() if ranks.current()[1] > 1 and not pipeline._is_seeded else None
            pipeline._change(last_batch=self._policy.value, rank=rank, shards_readers=False)
            pipeline._engine(is_paused=True)
            if reader_name is not None:
                pipeline.epoch_size(reader_name)
        self._runs_on = self._given_size > 0 and len(self) != self._own_steps() and not self._cuts_only_padding()
        is_stream = self._runs_on and first._readers() and not self._pads and not first._actions(Pulled | Fed)
        for pipeline in self._pipelines:
            if is_stream and field(pipeline._settings["checkpoint"], "pipeline", "`continuous`") != "false":
                pipeline._change(continuous=True)
            pipeline._engine().start()
        self._steps, self._has_ended, self._has_run = self._resumed_steps(), False, False

    def _epochs(self) -> list[Any]:
        return [pipeline._engine().epochs() for pipeline in self._pipelines]

    def _own_steps(self) -> int | None:
        steps = [epochs["batches"] for epochs in self._epochs()]
        return None if None in steps else max(steps)

    def _cuts_only_padding(self) -> bool:
        steps = self._own_steps()
        return steps is not None and len(self) < steps and self._given_size == self._own_samples()

    def _own_samples(self) -> int:
        return sum(epochs["samples"] for epochs in self._epochs())

    def _resumed_steps(self) -> int:
        checkpoint = self._pipelines[0]._settings["checkpoint"]
        if self._runs_on:
            return (field(checkpoint, "progress", "total_batches") or 0) % max(len(self), 1)
        return field(checkpoint, "progress", "batch") or 0

    @property
    def size(self) -> int:
        """The samples that the first pipeline has in an epoch, with those that even out the shards, or -1."""
        if self._given_size > 0:
            return self._given_size
        keys, epochs = self._pipelines[0]._engine().order_keys(), self._epochs()[0]
        if keys and self._policy == LastBatchPolicy.DROP:
            return int(epochs["samples_in_all_shards"] // keys[1])
        if keys and (self._pads or self._policy == LastBatchPolicy.FILL):
            return int(-(-epochs["samples_in_all_shards"] // keys[1]))
        return epochs["samples"] or -1

    #: DALI's own training examples read it by this name.
    _size = size

    def __len__(self) -> int:
        step = self.batch_size * len(self._pipelines)
        given = self._given_size // step if self._policy == LastBatchPolicy.DROP else -(-self._given_size // step)
        steps = given if self._given_size > 0 else self._own_steps()
        if steps is None:
            raise TypeError("the pipeline has no reader, so the length of its epoch is not known; pass `size`")
        return steps

    def _is_complete(self) -> bool:
        """Whether it has given all steps of an epoch whose length is known."""
        is_known = self._given_size > 0 or (self._own_steps() is not None and not self._is_endless())
        return is_known and self._steps >= len(self)

    def _is_endless(self) -> bool:
        return bool(self._pipelines[0]._settings["continuous"])

    def __iter__(self) -> Self:
        # A trainer that counts the steps never sees the end of an epoch.
        if self._has_ended or (self._has_run and self._is_complete()):
            self.reset()
        return self

    def __next__(self) -> list[dict[str, Any]]:
        is_cut = self._given_size > 0 and self._steps >= len(self)
        steps = [] if is_cut else [self._next_of(pipeline) for pipeline in self._pipelines]
        # Under PARTIAL, one shard may have a batch more than another.
        given = [(convert, step) for convert, step in zip(self._converters, steps, strict=False) if step is not None]
        if not given:
            self._has_ended = True
            if self._auto_reset:
                self.reset()
            raise StopIteration
        if len(given[0][1]) != len(self.output_map):
            raise ValueError(f"`output_map` has {len(self.output_map)} names, but there are {len(given[0][1])} outputs")
        left, batches = self._samples_left(), []
        self._steps, self._has_run = self._steps + 1, True
        for convert, step in given:
            if left is None or left > 0:
                batches.append(dict(zip(self.output_map, self._trimmed(convert, step, left), strict=True)))
                left = None if left is None else left - self.batch_size
        return batches

    next = __next__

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
        if self._given_size <= 0 or self._policy != LastBatchPolicy.PARTIAL:
            return None
        # A size that was divided among the shards may be one short.
        if not self._runs_on and self._own_samples() <= self._given_size + 1:
            return None
        return self._given_size - self._steps * self.batch_size * len(self._pipelines)

    def _trimmed(self, convert: Converter, step: list[TensorList], most: int | None) -> list[Any]:
        if self._policy == LastBatchPolicy.PARTIAL:
            kept = [place for place, is_padding in enumerate(step[0].is_padding()) if not is_padding][:most]
            if not kept:
                # The reader pads so that all ranks take as many steps, and so this one takes an empty one.
                return [convert(output, batch)[:0] for output, batch in enumerate(step)]
            if len(kept) < len(step[0]):
                step = [TensorList(_native.Batch([batch[place] for place in kept])) for batch in step]
        return [convert(output, batch) for output, batch in enumerate(step)]

    def reset(self) -> None:
        """Starts the next epoch."""
        step = self.batch_size * len(self._pipelines)
        drops = self._policy == LastBatchPolicy.DROP and self._given_size % step and self._is_complete()
        for pipeline in self._pipelines:
            if not self._runs_on or pipeline._has_source_ended():
                pipeline.reset()
            elif drops and not pipeline._readers():
                pipeline._next_or_dry(is_first=False)
        self._steps, self._has_ended = 0, False

    def checkpoints(self) -> list[str]:
        """One for each pipeline."""
        return [pipeline.checkpoint() for pipeline in self._pipelines]


class DALIClassificationIterator(DALIGenericIterator):
    """The same for two outputs, called "data" and "label"."""

    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], *args: Any, **kwargs: Any) -> None:
        super().__init__(pipelines, ["data", "label"], *args, **kwargs)

"""Batches as PyTorch tensors, with no copy."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch

from dali_rs.pipeline import Pipeline
from dali_rs.plugin.base_iterator import LastBatchPolicy
from dali_rs.tensors import TensorList

__all__ = ["DALIClassificationIterator", "DALIGenericIterator", "DataLoader", "LastBatchPolicy", "to_torch"]


def to_torch(batch: TensorList) -> Any:
    """One tensor if the samples have one shape, and else a list of them."""
    return torch.from_dlpack(batch) if batch.is_dense_tensor() else [torch.from_dlpack(sample) for sample in batch]


def _variant(pipeline: Pipeline, **settings: Any) -> Pipeline:
    """A copy that is not built yet."""
    variant = copy.copy(pipeline)
    variant._settings = pipeline._settings | settings
    return variant


class DataLoader:
    """Stands where a `torch.utils.data.DataLoader` stood: each iteration over it is one epoch of `pipeline`.

    Under `torch.distributed`, readers with no shards of their own take the rank's, and the last batch is padded so
    that all ranks take as many steps. `is_padding` then marks the repeats in the batch that was given last.
    """

    def __init__(self, pipeline: Pipeline, *, drop_last: bool = False) -> None:
        is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
        ranks = torch.distributed.get_world_size() if is_shared else 1
        last_batch = "drop" if drop_last else pipeline._settings["last_batch"] or ("pad" if ranks > 1 else None)
        self._pipeline = _variant(pipeline, last_batch=last_batch)
        if ranks > 1:
            self._pipeline._shard = {"shard_id": torch.distributed.get_rank(), "num_shards": ranks}
        self.batch_size, self.is_padding, self._is_begun = pipeline.batch_size, torch.zeros(0, dtype=torch.bool), False
        pipeline.close()

    def __len__(self) -> int:
        batches = self._pipeline._engine().epochs()[1][1]
        if batches is None:
            raise TypeError("the pipeline has no reader, so the length of its epoch is not known")
        return batches

    def __iter__(self) -> Iterator[list[Any]]:
        if self._is_begun:
            self._pipeline.reset()
        self._is_begun = True
        for outputs in self._pipeline:
            self.is_padding = torch.tensor(outputs[0].is_padding())
            yield [to_torch(batch) for batch in outputs]
        self._is_begun = False

    @property
    def epoch(self) -> int:
        """The current epoch, or the one that is about to start."""
        return self._pipeline._engine().epochs()[0]

    def set_epoch(self, epoch: int) -> None:
        """Makes `epoch` the next one. Without it, each epoch follows the last. A state loaded in `epoch` stays."""
        if self._is_begun or epoch != self.epoch:
            self._restart(start_epoch=epoch, checkpoint=None)

    def state_dict(self) -> dict[str, str]:
        """This rank's place after the last batch that it was given."""
        return {"checkpoint": self._pipeline.checkpoint()}

    def load_state_dict(self, state: dict[str, str]) -> None:
        """The next iteration gives the rest of that epoch."""
        self._restart(checkpoint=state["checkpoint"])

    def _restart(self, **settings: Any) -> None:
        restarted = _variant(self._pipeline, **settings)
        self._pipeline.close()
        restarted.build()
        self._pipeline, self._is_begun = restarted, False


class DALIGenericIterator:
    """DALI's iterator: each step is a list with, for each pipeline, a dict from `output_map` to tensors.

    The epoch's length comes from the pipeline itself. A filled last batch repeats its last sample.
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
        policy = LastBatchPolicy.PARTIAL if fill_last_batch is False else last_batch_policy
        self._pipelines = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        for pipeline in self._pipelines:
            pipeline.close()
            pipeline._settings["last_batch"] = policy.value
            pipeline.build()
            if reader_name is not None:
                pipeline.epoch_size(reader_name)
        self.output_map, self.batch_size = list(output_map), self._pipelines[0].batch_size
        self._given_size, self._policy, self._auto_reset = size, policy, auto_reset in (True, "yes")
        self._steps, self._has_ended = 0, False

    @property
    def size(self) -> int:
        """The samples that the first pipeline has in an epoch, or -1."""
        return self._given_size if self._given_size > 0 else self._pipelines[0]._engine().epochs()[1][0] or -1

    #: DALI's own training examples read it by this name.
    _size = size

    def __len__(self) -> int:
        step = self.batch_size * len(self._pipelines)
        given = self._given_size // step if self._policy == LastBatchPolicy.DROP else -(-self._given_size // step)
        steps = given if self._given_size > 0 else self._pipelines[0]._engine().epochs()[1][1]
        if steps is None:
            raise TypeError("the pipeline has no reader, so the length of its epoch is not known; pass `size`")
        return steps

    def __iter__(self) -> Self:
        if self._has_ended:
            self.reset()
        return self

    def __next__(self) -> list[dict[str, Any]]:
        is_cut = self._given_size > 0 and self._steps >= len(self)
        steps = [] if is_cut else [pipeline._next() for pipeline in self._pipelines]
        # Under PARTIAL, one shard may have a batch more than another.
        outputs = [step for step in steps if step is not None]
        if not outputs:
            self._has_ended = True
            if self._auto_reset:
                self.reset()
            raise StopIteration
        self._steps += 1
        if len(outputs[0]) != len(self.output_map):
            raise ValueError(f"`output_map` has {len(self.output_map)} names, but there are {len(outputs[0])} outputs")
        return [dict(zip(self.output_map, map(to_torch, step), strict=True)) for step in outputs]

    next = __next__

    def reset(self) -> None:
        """Starts the next epoch."""
        self._steps, self._has_ended = 0, False
        for pipeline in self._pipelines:
            pipeline.reset()

    def checkpoints(self) -> list[str]:
        """One for each pipeline."""
        return [pipeline.checkpoint() for pipeline in self._pipelines]


class DALIClassificationIterator(DALIGenericIterator):
    """The same for two outputs, called "data" and "label"."""

    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], *args: Any, **kwargs: Any) -> None:
        super().__init__(pipelines, ["data", "label"], *args, **kwargs)

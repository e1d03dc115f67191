"""DALI's iterators."""

from collections.abc import Sequence
from typing import Any

import torch

from dali_rs.pipeline import Pipeline
from dali_rs.plugin._pytorch import ranks
from dali_rs.plugin._pytorch.batches import Converter, samples_of
from dali_rs.plugin.base_iterator import LastBatchPolicy, _DaliBaseIterator
from dali_rs.tensors import TensorList


class DALIGenericIterator(_DaliBaseIterator):
    """DALI's iterator: each step is a list with, for each pipeline, a dict from `output_map` to tensors."""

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
        self._name_outputs(output_map)
        self._converters = [Converter(it) for it in ([pipelines] if isinstance(pipelines, Pipeline) else pipelines)]
        policy = fill_last_batch, last_batch_padded, last_batch_policy
        _DaliBaseIterator.__init__(self, pipelines, size, reader_name, auto_reset, *policy, prepare_first_batch)

    def _rank(self) -> tuple[int, int]:
        return ranks.current()

    def _convert(self, pipeline: int, output: int, batch: TensorList) -> Any:
        return self._converters[pipeline](output, batch)


class DALIClassificationIterator(DALIGenericIterator):
    """The same for two outputs, called "data" and "label"."""

    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], *args: Any, **kwargs: Any) -> None:
        super().__init__(pipelines, ["data", "label"], *args, **kwargs)


class DALIRaggedIterator(DALIGenericIterator):
    """The same, with a tag for each output: it is one tensor, a list of them, or one sparse tensor."""

    DENSE_TAG, SPARSE_LIST_TAG, SPARSE_COO_TAG = "dense", "sparse_list", "sparse_coo"

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str],
        size: int = -1,
        reader_name: str | None = None,
        output_types: Sequence[str] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        tags = (self.DENSE_TAG, self.SPARSE_LIST_TAG, self.SPARSE_COO_TAG)
        self._output_types = list(output_types or [self.DENSE_TAG] * len(output_map))
        if len(self._output_types) != len(output_map) or not set(self._output_types) <= set(tags):
            raise ValueError(f"`output_types` must have one of {', '.join(tags)} for each name in `output_map`")
        super().__init__(pipelines, output_map, size, reader_name, *args, **kwargs)

    def _convert(self, pipeline: int, output: int, batch: TensorList) -> Any:
        if self._output_types[output] == self.DENSE_TAG:
            return super()._convert(pipeline, output, batch)
        samples = samples_of(batch)
        if self._output_types[output] == self.SPARSE_LIST_TAG:
            return samples
        lens = torch.tensor([len(sample) for sample in samples])
        places = (torch.arange(int(lens.max())) < lens[:, None]).nonzero().T.to(samples[0].device)
        shape = (len(samples), int(lens.max()), *samples[0].shape[1:])
        return torch.sparse_coo_tensor(places, torch.cat(samples), shape, check_invariants=False)

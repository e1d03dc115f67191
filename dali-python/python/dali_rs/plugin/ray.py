"""A pipeline as a stage of Ray Data."""

import copy
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dali_rs.pipeline import Pipeline


class Stage:
    """For `dataset.map_batches(Stage, fn_constructor_args=(pipeline, names), batch_size=..., compute=...)`.

    Each external source of `pipeline` is fed the column of its name, and the outputs become the columns `names`.
    Columns that no source reads stay. Ray deals rows out in no set order, so each worker takes a seed of its own.
    """

    def __init__(self, pipeline: Pipeline, names: Sequence[str]) -> None:
        self._pipeline, self._names = copy.copy(pipeline), list(names)
        self._pipeline.seed = secrets.randbits(63)
        self._pipeline.build()
        self._sources = list(self._pipeline._fed())
        if not self._sources or self._pipeline._settings["max_bad_samples"]:
            raise ValueError(
                "a stage needs a named external source, and cannot skip samples, since columns must pair up"
            )

    def __call__(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        size, outputs = self._pipeline.batch_size, []
        for first in range(0, len(columns[self._sources[0]]), size):
            outputs.append(self._pipeline.run(**{name: columns[name][first : first + size] for name in self._sources}))
        result = {name: column for name, column in columns.items() if name not in self._sources}
        if not outputs:
            return result | {name: np.empty(0) for name in self._names}
        for name, batches in zip(self._names, zip(*outputs, strict=True), strict=True):
            samples = [np.asarray(sample) for batch in batches for sample in batch.as_cpu()]
            if len({sample.shape for sample in samples}) > 1:
                result[name] = np.fromiter(samples, object)
            else:
                result[name] = batches[0].as_cpu().as_array() if len(batches) == 1 else np.stack(samples)
        return result

"""A reader outside any pipeline."""

from collections.abc import Iterator
from typing import Any

from dali_rs._operators import invoke
from dali_rs.pipeline import Pipeline


class Reading:
    """Each iteration gives the batches of one epoch, as an eager call would."""

    def __init__(self, operator: str, batch_size: int, arguments: dict[str, Any]) -> None:
        self.pipeline, self._has_begun = Pipeline(batch_size, device_id=None), False
        self.pipeline._define(lambda: invoke(operator, [], arguments))

    def __len__(self) -> int:
        return self.pipeline._engine().epochs()["batches"] or 0

    def __iter__(self) -> Iterator[Any]:
        if self._has_begun:
            self.pipeline.reset()
        self._has_begun = True
        for outputs in self.pipeline:
            yield outputs[0] if isinstance(outputs, tuple) and len(outputs) == 1 else outputs

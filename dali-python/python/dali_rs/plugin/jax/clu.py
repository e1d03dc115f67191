"""An iterator that can show its next step, as CLU's do."""

from concurrent.futures import Future
from typing import Any

import jax

from dali_rs.plugin.jax.iterator import DALIGenericIterator, decorator_for


class DALIGenericPeekableIterator(DALIGenericIterator):
    """A step that `peek` has shown is still to come."""

    _peeked: Any = None

    def peek(self) -> Any:
        if self._peeked is None:
            self._place = super().checkpoints() if self._pipes[0].enable_checkpointing else None
            self._peeked = super().__next__()
        return self._peeked

    def peek_async(self) -> "Future[Any]":
        future: Future[Any] = Future()
        future.set_result(self.peek())
        return future

    def __iter__(self) -> Any:
        return super().__iter__() if self._peeked is None else self

    def __next__(self) -> Any:
        step, self._peeked = self._peeked, None
        return super().__next__() if step is None else step

    def reset(self) -> None:
        self._peeked = None
        super().reset()

    def checkpoints(self) -> list[str]:
        if self._peeked is None:
            return super().checkpoints()
        if self._place is None:
            raise RuntimeError("a checkpoint after `peek` needs `enable_checkpointing=True`")
        return self._place

    @property
    def element_spec(self) -> dict[str, Any]:
        """The shape and type of each array in the next step."""
        return {name: jax.ShapeDtypeStruct(array.shape, array.dtype) for name, array in self.peek().items()}


peekable_data_iterator = decorator_for(DALIGenericPeekableIterator)

"""Choosing a function for each sample."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from dali_rs._graph import DataNode, switch
from dali_rs._rewriting import callee


def select(ops: Sequence[Callable[..., Any]], selected_op_idx: Any, *op_args: Any, **op_kwargs: Any) -> Any:
    """For each sample, `ops[selected_op_idx](*op_args, **op_kwargs)`. Each computes only its own samples."""
    branches = [functools.partial(callee(op), *op_args, **op_kwargs) for op in ops]
    return switch(selected_op_idx, branches) if isinstance(selected_op_idx, DataNode) else branches[selected_op_idx]()

"""Copies into PyTorch's tensors, where DALI has them."""

from typing import Any

import torch

from dali_rs.plugin._pytorch.batches import feed_ndarray, to_torch_type

__all__ = ["feed_ndarray", "to_torch_tensor", "to_torch_type"]


def to_torch_tensor(dali_tensor: Any, copy: bool) -> torch.Tensor:
    shared = torch.from_dlpack(dali_tensor)
    return shared.clone() if copy or shared.is_cuda else shared

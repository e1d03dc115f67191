"""Batches as PyTorch tensors, with no copy."""

from dali_rs.plugin._pytorch.batches import to_torch
from dali_rs.plugin._pytorch.iterators import DALIClassificationIterator, DALIGenericIterator
from dali_rs.plugin._pytorch.loader import DataLoader
from dali_rs.plugin.base_iterator import LastBatchPolicy

__all__ = ["DALIClassificationIterator", "DALIGenericIterator", "DataLoader", "LastBatchPolicy", "to_torch"]

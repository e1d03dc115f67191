"""Batches as JAX arrays."""

from dali_rs.plugin.jax import fn
from dali_rs.plugin.jax.iterator import DALIGenericIterator, data_iterator

__all__ = ["DALIGenericIterator", "data_iterator", "fn"]

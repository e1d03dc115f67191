"""The nodes of a graph, where DALI has them."""

from dali_rs._graph import DataNode
from dali_rs._indexing import newaxis

__all__ = ["DataNode", "newaxis"]

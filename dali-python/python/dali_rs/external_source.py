"""The external source, where DALI has it."""

from dali_rs._sources import external_source
from dali_rs.ops import ExternalSource

__all__ = ["ExternalSource", "external_source"]

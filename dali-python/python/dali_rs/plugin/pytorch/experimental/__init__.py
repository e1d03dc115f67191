"""What DALI has under this name."""

from dali_rs.plugin.pytorch.experimental import proxy

__all__ = ["proxy"]

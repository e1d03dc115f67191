"""Ways into other frameworks."""

from dali_rs.plugin import triton

__all__ = ["triton"]

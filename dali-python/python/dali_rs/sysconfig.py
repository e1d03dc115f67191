"""Left out on purpose."""

from dali_rs._legacy.left_out import refusal

raise ImportError(refusal(__name__))

"""Another name of `backend`."""

from dali_rs.backend import *  # noqa: F403

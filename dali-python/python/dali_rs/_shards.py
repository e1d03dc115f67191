"""Indexes of shards."""

import json
import os
from collections.abc import Iterable, Mapping

from dali_rs import _native
from dali_rs._operators import plain

_Path = str | os.PathLike[str]


def index_shards(
    paths: _Path | Iterable[_Path], out: _Path | None = None, storage_options: Mapping[str, object] | None = None
) -> list[int]:
    """Writes the indexes of WebDataset or TFRecord shards, as `dali index` does, and returns their sample counts."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    counts: list[int] = _native.index_shards(listed, out, json.dumps(plain(storage_options or {})))
    return counts

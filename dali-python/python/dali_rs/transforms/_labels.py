"""Finding a sample's labels."""

from collections.abc import Mapping
from typing import Any

from dali_rs import _structure
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._sample import Sample


def _by_default(nest: Any) -> Any:
    """The second of a pair, or in a dict the entry whose key is or has "label"."""
    found = nest[1] if isinstance(nest, tuple | list) and len(nest) > 1 else nest
    if not isinstance(found, Mapping):
        return None if isinstance(found, Raster | Points) else found
    keys = sorted((key for key in found if "label" in str(key).lower()), key=lambda key: key.lower() != "labels")
    return found[keys[0]] if keys else None


def label_places(owner: Any, sample: Sample) -> list[int]:
    """Among the sample's leaves, by the transform's `labels_getter`."""
    if (getter := owner.labels_getter) is None:
        return []
    nest = _structure.fill(sample.structure, sample.leaves)
    found = _by_default(nest) if getter == "default" else getter(nest)
    wanted = found if isinstance(found, tuple | list) else [found]
    places = [place for place, leaf in enumerate(sample.leaves) if any(leaf is it for it in wanted)]
    if not places and (getter == "default" or found is not None):
        raise ValueError(f"{type(owner).__name__} finds no labels; pass a `labels_getter` that gives them, or None")
    return places

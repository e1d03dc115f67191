"""Patches of 3-D scans. `data/images` and `data/masks` have `.npy` files with matching names, in layout `CDHW`."""

from functools import partial
from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn


@dali.pipeline_def(batch_size=2, device_id=None)
def training(data: Path, size: int = 96) -> Any:
    """Gives `float32[channels, size, size, size]`, and the same patch of the mask."""
    image, mask = (
        fn.reshape(fn.readers.numpy(file_root=data / name, shuffle_after_epoch=True), layout="CDHW")
        for name in ("images", "masks")
    )
    # Both go through the same random nodes, and so move together.
    place: dict[str, Any] = {f"crop_pos_{axis}": fn.random.uniform(range=[0, 1]) for axis in "xyz"}
    flips: dict[str, Any] = {axis: fn.random.coin_flip() for axis in ("horizontal", "vertical", "depthwise")}
    both = fn.crop([fn.normalize(image, axis_names="DHW"), mask], crop=[size] * 3, out_of_bounds_policy="pad", **place)
    image, mask = fn.flip(both, **flips)
    return dali.with_probability(0.15, partial(fn.noise.gaussian, stddev=0.1))(image), mask

"""Semantic segmentation, as Albumentations' users augment it. `data/images` and `data/masks` have matching names."""

from functools import partial
from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn


@dali.pipeline_def(batch_size=16, device_id=None)
def training(data: Path, size: int = 512) -> Any:
    """Gives `float32[3, size, size]`, and `uint8[size, size, 1]` with each pixel's class."""
    images, masks = fn.readers.paired_files(file_roots=[data / "images", data / "masks"], random_shuffle=True)
    images, masks = fn.decoders.image(images), fn.decoders.image(masks, output_type="any_data")
    steps: dict[str, Any] = {
        "crop": size,
        "quarter_turns": [0, 1, 2, 3],
        "horizontal_flip": 0.5,
        "scale": [0.75, 1.5],
        "elastic_alpha": 60,
    }
    images, masks = fn.joint_transform(images, masks, targets=["image", "mask"], border_mode="reflect_101", **steps)
    gamma = partial(fn.adjust_gamma, gamma=fn.random.uniform(range=[0.8, 1.2]))
    images = dali.with_probability(0.8, dali.one_of([fn.clahe, gamma, fn.motion_blur]))(images)
    return fn.crop_mirror_normalize(
        images, unit_range=True, mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]
    ), masks

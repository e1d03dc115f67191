"""Clips for action recognition. `data` has a folder of videos for each class."""

from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn


@dali.pipeline_def(batch_size=8, device_id=None)
def training(data: Path, frames: int = 16, stride: int = 4) -> Any:
    """Gives `float32[3, frames, 224, 224]` and the label. A clip's frames share one crop, jitter and mirror."""
    clips, labels = fn.readers.video(file_root=data, sequence_length=frames, stride=stride, random_shuffle=True)
    clips = fn.random_resized_crop(clips, size=224, random_area=[0.4, 1])
    clips = fn.color_jitter(clips, brightness=[0.7, 1.3], contrast=[0.7, 1.3], saturation=[0.7, 1.3])
    scaling: dict[str, Any] = {"unit_range": True, "mean": 0.45, "std": 0.225}
    return fn.crop_mirror_normalize(clips, mirror=fn.random.coin_flip(), output_layout="CFHW", **scaling), labels

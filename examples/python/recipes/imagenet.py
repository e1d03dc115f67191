"""ImageNet: training as in timm, and evaluation as in torchvision. `data` has a folder for each class."""

from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn

SCALING: dict[str, Any] = {"unit_range": True, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@dali.pipeline_def(batch_size=64, device_id=None)
def training(data: Path, classes: int = 1000) -> Any:
    """Gives `float32[3, 224, 224]`, and soft labels."""
    files, labels = fn.readers.file(file_root=data, random_shuffle=True)
    images = fn.random_resized_crop(fn.decoders.image(files), size=224, interp_type="cubic")
    policy: dict[str, Any] = {"magnitude": 9, "magnitude_std": 0.5, "increasing": True}
    images = fn.timm_rand_augment(images, interp_type="linear", fill_value=[124, 116, 104], **policy)
    images = fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), **SCALING)
    images = fn.random_erasing(images, probability=0.25, noise=True)
    return fn.cutmix(images, labels, num_classes=classes, mixup_probability=0.5, mixup_alpha=0.8, label_smoothing=0.1)


@dali.pipeline_def(batch_size=64, device_id=None)
def evaluation(data: Path) -> Any:
    """Gives `float32[3, 224, 224]` with torchvision's sizes, offsets and edges, and the label."""
    files, labels = fn.readers.file(file_root=data)
    images = fn.decoders.image(files, adjust_orientation=False)
    images = fn.resize(images, resize_shorter=256, size_rounding="truncate", subpixel_scale=False, trim_filter=True)
    return fn.crop_mirror_normalize(images, crop=[224, 224], rounding="even", **SCALING), labels

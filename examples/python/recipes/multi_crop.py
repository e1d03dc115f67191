"""DINO's views of each image: two large crops and some small ones. With no small ones, it is much like SimCLR."""

from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn
from dali_rs import transforms as v2


def view(size: int, scale: tuple[float, float], blurred: float, solarized: float = 0.0) -> v2.Compose:
    return v2.Compose(
        [
            v2.RandomResizedCrop(size, scale, interpolation=v2.InterpolationMode.BICUBIC),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(9)], blurred),
            v2.RandomSolarize(128, solarized),
            v2.RandomHorizontalFlip(),
            v2.ToTensor(),
            v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )


@dali.pipeline_def(batch_size=64, device_id=None)
def training(data: Path, small: int = 8) -> Any:
    """Gives two of `float32[3, 224, 224]`, and `small` of `float32[3, 96, 96]`. Each file is decoded once."""
    images = fn.decoders.image(fn.readers.file(file_root=data, random_shuffle=True)[0])
    views = [view(224, (0.4, 1), 1.0), view(224, (0.4, 1), 0.1, 0.2), *[view(96, (0.05, 0.4), 0.5)] * small]
    return [each(images) for each in views]

"""COCO detection as YOLO trains it: a mosaic, scale jitter, and HSV gains. `data` is laid out as COCO 2017 is."""

from pathlib import Path
from typing import Any

import dali_rs as dali
from dali_rs import fn

TARGETS: dict[str, Any] = {
    "targets": ["image", "boxes", "labels"],
    "box_format": "ltrb",
    "coordinates": "pixels",
    "fill_value": 114,
}


@dali.pipeline_def(batch_size=16, device_id=None)
def training(data: Path, size: int = 640) -> Any:
    """Gives `float32[3, size, size]` from 0 to 1, boxes `[n, 4]` as left, top, right and bottom, and `n` labels."""
    annotations = data / "annotations/instances_train2017.json"
    files, boxes, labels = fn.readers.coco(
        file_root=data / "train2017",
        annotations_file=annotations,
        ltrb=True,
        include_iscrowd=False,
        random_shuffle=True,
    )
    own = fn.joint_transform(fn.decoders.image(files), boxes, labels, size=size, keep_aspect_ratio=True, **TARGETS)
    partners = [node for _ in range(3) for node in fn.permute_batch(own, indices=fn.batch_permutation())]
    laid_out = fn.mosaic(*own, *partners, size=2 * size, **TARGETS)
    steps: dict[str, Any] = {
        "scale": [1, 3],
        "translate_x": [-0.1, 0.1],
        "translate_y": [-0.1, 0.1],
        "horizontal_flip": 0.5,
    }
    images, boxes, labels = fn.joint_transform(
        *laid_out, size=size, min_visibility=0.1, min_box_size=2, **steps, **TARGETS
    )
    ranges = {"hue": [-5.4, 5.4], "saturation": [0.3, 1.7], "value": [0.6, 1.4]}
    images = fn.hsv_shift(images, **{name: fn.random.uniform(range=it) for name, it in ranges.items()})
    return fn.crop_mirror_normalize(images, unit_range=True), boxes, labels

"""Transforms of boxes and keypoints alone."""

from typing import Any

import numpy as np

from dali_rs.transforms import _foreign
from dali_rs.transforms._base import Native
from dali_rs.transforms._forms import box_format, item_of, value_of
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._labels import label_places
from dali_rs.transforms._numbers import call, columns
from dali_rs.transforms._sample import Sample


class ConvertBoundingBoxFormat(Native):
    """To "XYXY", "XYWH" or "CXCYWH"."""

    def __init__(self, format: Any) -> None:
        self.format = box_format(format)

    def _apply(self, sample: Sample) -> Sample:
        return sample.each(Points, lambda it: it.but(format=self.format).with_edges(*it.edges()) if it.format else it)


class ClampBoundingBoxes(Native):
    """To the frame, unless the mode, or under "auto" the boxes' own, is None."""

    def __init__(self, clamping_mode: str | None = "auto") -> None:
        self.clamping_mode = clamping_mode

    def _apply(self, sample: Sample) -> Sample:
        def change(item: Points) -> Points:
            mode = item.clamping if self.clamping_mode == "auto" else self.clamping_mode
            return item.clamped(sample.size) if item.format and mode else item

        return sample.each(Points, change)


class SetClampingMode(ClampBoundingBoxes):
    """With None, later transforms no longer clamp the boxes to the frame."""

    def _apply(self, sample: Sample) -> Sample:
        return sample.each(Points, lambda it: it.but(clamping=self.clamping_mode))


class ClampKeyPoints(Native):
    """To the frame's pixels."""

    def _apply(self, sample: Sample) -> Sample:
        return sample.each(Points, lambda it: it if it.format else it.clamped(sample.size))


def _only(sample: Sample, points: Points, is_kept: Any, places: list[int]) -> Sample:
    """Drops entries of `points`, of the labels at `places`, and of masks that have one for each."""

    def kept(place: int, leaf: Any) -> Any:
        if leaf is points:
            return points.but(data=points.data[is_kept])
        if isinstance(leaf, Raster) and leaf.is_mask and leaf.outer == (len(is_kept),):
            return item_of(value_of(leaf)[is_kept], "Mask")
        if place in places and len(leaf) != len(is_kept):
            raise ValueError(f"there are {len(leaf)} labels for {len(is_kept)} objects")
        return leaf[is_kept] if place in places else leaf

    return sample.with_leaves([kept(*each) for each in enumerate(sample.leaves)])


class SanitizeBoundingBoxes(Native):
    """Drops the boxes that are too small or outside the frame, with their labels and masks."""

    def __init__(self, min_size: float = 1.0, min_area: float = 1.0, labels_getter: Any = "default") -> None:
        self.min_size, self.min_area, self.labels_getter = min_size, min_area, labels_getter

    def _apply(self, sample: Sample) -> Sample:
        found, places = [it for it in sample.all(Points) if it.format], label_places(self, sample)
        if len(found) != 1:
            raise TypeError(f"SanitizeBoundingBoxes needs one set of boxes, but got {len(found)}")
        boxes, (left, top, right, bottom) = found[0], found[0].edges()
        width, height = right - left, bottom - top
        is_kept = (width >= self.min_size) & (height >= self.min_size) & (width * height >= self.min_area)
        is_kept = is_kept & (left >= 0) & (top >= 0) & (right <= sample.size[1]) & (bottom <= sample.size[0])
        if not sample.draws.is_graph:
            return _only(sample, boxes, is_kept, places)

        # `joint_transform` drops empty boxes, and what belongs to them.
        leaves = list(sample.each(Raster, Raster.made).leaves)
        targets = dict.fromkeys(places, "labels") | {leaves.index(boxes): "boxes"}
        for place, leaf in enumerate(leaves):
            if isinstance(leaf, Raster):
                targets[place] = "instance_masks" if leaf.layout == "FHW" else "mask"
        leaves[leaves.index(boxes)] = boxes.but(data=boxes.data * columns([is_kept]))
        inputs = [getattr(leaves[place], "data", leaves[place]) for place in targets]
        layout = {"XYXY": "ltrb"}.get(boxes.format, boxes.format.lower())
        outputs = call("joint_transform", *inputs, targets=[*targets.values()], box_format=layout, coordinates="pixels")
        for place, output in zip(targets, outputs, strict=True):
            leaves[place] = output if place in places else leaves[place].but(data=output)
        return sample.with_leaves(leaves)


class SanitizeKeyPoints(Native):
    """Drops each entry of the keypoints that has a point outside the frame, with its labels. It runs in Python."""

    def __init__(self, labels_getter: Any = None) -> None:
        self.labels_getter = labels_getter

    def _apply(self, sample: Sample) -> Sample:
        if sample.draws.is_graph:
            return _foreign.run(self, sample, False)
        found = [it for it in sample.all(Points) if not it.format]
        if len(found) != 1:
            raise TypeError(f"SanitizeKeyPoints needs one set of keypoints, but got {len(found)}")
        are_inside = (found[0].data >= 0) & (found[0].data < np.array(sample.size[::-1]))
        return _only(sample, found[0], are_inside.all(tuple(range(1, are_inside.ndim))), label_places(self, sample))

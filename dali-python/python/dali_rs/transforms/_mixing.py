"""MixUp and CutMix, which take whole batches."""

from collections.abc import Sequence
from typing import Any

from dali_rs.tensors import TensorList
from dali_rs.transforms._base import Native
from dali_rs.transforms._forms import item_of, value_of
from dali_rs.transforms._items import Points, Raster
from dali_rs.transforms._labels import label_places
from dali_rs.transforms._sample import Sample


class MixUp(Native):
    """Blends each image and label of a batch with those before it. Labels are classes, with `num_classes`, or soft."""

    _operator = "mixup"

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None, labels_getter: Any = "default") -> None:
        self.alpha, self.num_classes, self.labels_getter = alpha, num_classes, labels_getter

    def _apply(self, sample: Sample, **more: Any) -> Sample:
        images, places, leaves = sample.all(Raster), label_places(self, sample), list(sample.leaves)
        if [it.is_mask for it in images] != [False] or sample.all(Points) or len(places) != 1:
            raise TypeError(f"{type(self).__name__} takes one batch of images or videos, and one of labels")
        image, labels = images[0].finished(), leaves[places[0]]
        arguments = {"alpha": self.alpha, "num_classes": self.num_classes, **more}
        if sample.draws.is_graph:
            data, leaves[places[0]] = sample.draws.call(self._operator, image.data, labels, **arguments)
            return sample.with_leaves(leaves).images(lambda _: image.but(data=data))
        import torch

        batch = value_of(image)
        if not image.outer or not image.is_tensor or len(batch) != len(labels):
            shapes = f"{tuple(getattr(batch, 'shape', ()))} and {tuple(labels.shape)}"
            raise ValueError(f"{type(self).__name__} takes [n, channels, height, width] and n labels, but got {shapes}")
        given = [
            TensorList(batch.as_subclass(torch.Tensor), "FCHW"[-batch.ndim + 1 :], copy=False),
            TensorList(labels.contiguous()),
        ]
        mixed, leaves[places[0]] = map(torch.from_dlpack, sample.draws.call(self._operator, *given, **arguments))
        return sample.with_leaves(leaves).each(Raster, lambda _: item_of(mixed, image.form))


class CutMix(MixUp):
    """Each image of a batch takes a rectangle from the one before it, and the labels mix by area."""

    _operator = "cutmix"


def either_mix(transforms: Sequence[Any], weights: Sequence[float], sample: Sample) -> Sample | None:
    """In a graph, a choice between the two is made for each batch, where others are made for each sample."""
    by_kind = {type(it): (it, weight) for it, weight in zip(transforms, weights, strict=True)}
    if not sample.draws.is_graph or len(transforms) != 2 or by_kind.keys() != {MixUp, CutMix}:
        return None
    mixup, probability = by_kind[MixUp]
    return by_kind[CutMix][0]._apply(sample, mixup_probability=probability, mixup_alpha=mixup.alpha)  # type: ignore[no-any-return]

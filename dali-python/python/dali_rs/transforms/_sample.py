"""All that one call of a transform is given."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from dali_rs import _graph, _structure
from dali_rs.transforms._forms import item_of, kind_of, value_of
from dali_rs.transforms._items import Points, Raster, known
from dali_rs.transforms._numbers import Draws, Size, columns, has_node, higher, lower

_BARE = ("array", "tensor", "node")

Step = Callable[["Sample"], "Sample"]


@dataclass(frozen=True)
class Sample:
    structure: Any
    #: Items, and the values that pass through.
    leaves: tuple[Any, ...]
    draws: Draws

    @classmethod
    def of(cls, nest: Any, draws: Draws | None = None) -> Self:
        """As in torchvision, a bare tensor is an image only if it is the first, and nothing else is one."""
        structure, values = _structure.flatten(nest, lambda _: False)
        kinds = [kind_of(value) for value in values]
        first = (
            None if {"PIL", "Image", "Video"} & {*kinds} else next((i for i, it in enumerate(kinds) if it in _BARE), 0)
        )
        leaves = tuple(
            item_of(value, kind) if kind and (kind not in _BARE or place == first) else value
            for place, (value, kind) in enumerate(zip(values, kinds, strict=True))
        )
        return cls(structure, leaves, draws or Draws(has_node(*values)))

    def given(self) -> Any:
        """In the user's types."""
        values = [value_of(it) if isinstance(it, Raster | Points) else it for it in self.leaves]
        return _structure.fill(self.structure, values)

    def with_leaves(self, leaves: Sequence[Any]) -> Self:
        return dataclasses.replace(self, leaves=tuple(leaves))

    def all(self, kind: Any) -> list[Any]:
        return [it for it in self.leaves if isinstance(it, kind)]

    def each(self, kind: Any, change: Callable[[Any], Any]) -> Self:
        return self.with_leaves([change(it) if isinstance(it, kind) else it for it in self.leaves])

    def images(self, change: Callable[[Raster], Raster]) -> Self:
        return self.each(Raster, lambda it: it if it.is_mask else change(it))

    @functools.cached_property
    def size(self) -> Size:
        """The height and width that all items have."""
        sizes = {it.size for it in self.all(Raster | Points) if it.size}
        if len(sizes) > 1:
            raise ValueError(f"the images, masks and canvases must have one size, but have {sorted(sizes)}")
        if not sizes and not self.all(Raster):
            raise TypeError("there is no image, mask or canvas to transform")
        return sizes.pop() if sizes else self.all(Raster)[0].measured()  # type: ignore[no-any-return]

    def is_lone_node(self) -> bool:
        """Whether it is one image in a graph, which an operator can measure for itself."""
        items = self.all(Raster | Points)
        return self.draws.is_graph and len(items) == 1 and isinstance(items[0], Raster) and not items[0].is_mask

    def moved(
        self,
        size: Size,
        pixels: Callable[[Raster], Raster],
        point: Callable[[Any, Any], tuple[Any, Any]],
        clamps: bool = True,
    ) -> Self:
        """In a frame of `size`. A box becomes the bounds of its corners."""

        def points(item: Points) -> Points:
            if item.format is None:
                return item.but(data=columns(point(item.data[..., 0], item.data[..., 1])), size=known(size))
            left, top, right, bottom = item.edges()
            xs, ys = zip(*(point(x, y) for x in (left, right) for y in (top, bottom)), strict=True)
            edges = [functools.reduce(pick, values) for pick in (lower, higher) for values in (xs, ys)]
            item = item.with_edges(*edges).but(size=known(size))
            return item.clamped(size) if clamps and item.clamping else item

        return self.each(Raster, lambda it: pixels(it).but(size=known(size))).each(Points, points)

    def maybe(self, probability: float, step: Step) -> "Sample":
        return self.switch(self.draws.chance(probability), [lambda same: same, step])

    def one_of(self, steps: Sequence[Step], weights: Sequence[float] | None = None) -> "Sample":
        return steps[0](self) if len(steps) == 1 else self.switch(self.draws.choice(weights or [1] * len(steps)), steps)

    def shuffled(self, steps: Sequence[Step]) -> "Sample":
        """After all `steps`, in a random order."""
        sample, keys = self, [self.draws.uniform(0, 1) for _ in steps]
        # Of equal keys, the earlier goes first.
        ranks = [
            sum((it < key if at >= own else it <= key) * 1 for at, it in enumerate(keys))
            for own, key in enumerate(keys)
        ]
        for turn in range(len(steps)):
            sample = sample.switch(sum((rank == turn) * place for place, rank in enumerate(ranks)), steps)
        return sample

    def switch(self, choice: Any, steps: Sequence[Step]) -> "Sample":
        """In a graph, each step is a branch that computes only its own samples."""
        if not has_node(choice):
            return steps[int(choice)](self)
        start, results = self.each(Raster, Raster.made), []

        def define(step: Step) -> list[Any]:
            # A size that is measured in one branch is no value in another.
            results.append(step(start.with_leaves(start.leaves)).each(Raster, lambda it: it.made(False)))
            nodes = (it.data if isinstance(it, Raster | Points) else it for it in results[-1].leaves)
            return [node for node in nodes if has_node(node)]

        merged = iter(_graph.switch(choice, [functools.partial(define, step) for step in steps]))
        if any(result.structure != results[0].structure for result in results):
            raise ValueError("in a pipeline, the transforms to choose from must give results of one structure")
        alike = zip(*(result.leaves for result in results), strict=True)
        return results[0].with_leaves([_merged(leaves, merged) for leaves in alike])


def _merged(leaves: Sequence[Any], nodes: Any) -> Any:
    first = leaves[0]
    if not isinstance(first, Raster | Points):
        return next(nodes) if has_node(first) else first
    differing = {
        name for name, own in vars(first).items() if name != "data" and any(vars(it)[name] != own for it in leaves)
    }
    if clash := differing - {"size", "channels"}:
        name = min(clash)
        found = sorted({str(vars(it)[name]) for it in leaves})
        raise ValueError(f"in a pipeline, the transforms to choose from must give one {name}, but give {found}")
    return first.but(data=next(nodes), **dict.fromkeys(differing))

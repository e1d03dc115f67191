"""AutoAugment's policies."""

from collections.abc import Sequence

from dali_rs.auto_aug.core._augmentation import Augmentation

Step = tuple[Augmentation, float, int | None]


class Policy:
    """Sub-policies, of which each sample gets one. A step of one is an augmentation, its probability and its bin."""

    def __init__(self, name: str, num_magnitude_bins: int, sub_policies: Sequence[Sequence[Step]]) -> None:
        if not isinstance(num_magnitude_bins, int) or num_magnitude_bins < 1:
            raise ValueError(f"`num_magnitude_bins` must be at least 1, but is {num_magnitude_bins}")
        used = list(dict.fromkeys(step[0] for steps in sub_policies for step in steps))
        if not all(isinstance(it, Augmentation) for it in used):
            raise TypeError("a step starts with a function that has the decorator `augmentation`")
        has_twins = len({it.name for it in used}) < len(used)
        digits = len(str(len(used) - 1))
        named = {
            it: it.augmentation(name=f"{n:0{digits}}__{it.name}") if has_twins else it for n, it in enumerate(used)
        }
        self.name, self.num_magnitude_bins = name, num_magnitude_bins
        self.sub_policies = tuple(
            tuple(self._checked(named[it[0]], it[1], it[2]) for it in steps) for steps in sub_policies
        )

    def _checked(self, augmentation: Augmentation, probability: float, magnitude_bin: int | None) -> Step:
        if not 0 <= probability <= 1:
            raise ValueError(f"the probability of `{augmentation.name}` must be from 0 to 1, but is {probability}")
        if augmentation.mag_range is not None and magnitude_bin not in range(self.num_magnitude_bins):
            last = self.num_magnitude_bins - 1
            raise ValueError(f"the bin of `{augmentation.name}` must be from 0 to {last}, but is {magnitude_bin}")
        return augmentation, probability, magnitude_bin

    @property
    def augmentations(self) -> dict[str, Augmentation]:
        """Those that it uses, in the order of their names."""
        return dict(sorted({step[0].name: step[0] for steps in self.sub_policies for step in steps}.items()))

    def __repr__(self) -> str:
        steps = [[(it.name, *rest) for it, *rest in steps] for steps in self.sub_policies]
        return f"Policy({self.name!r}, {self.num_magnitude_bins}, {steps})"

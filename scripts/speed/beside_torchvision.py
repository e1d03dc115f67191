"""Times the PyTorch loader beside torchvision's on the ImageNet recipe, with and without RandAugment."""

import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from compare import rate
from torchvision import datasets
from torchvision.transforms import v2
from workloads import MEAN, STD, Workload, train

import dali_rs
from dali_rs.plugin.pytorch import DataLoader

WORKERS, SECONDS, ROUNDS = 2, 2, 3


def torchvision_loader(folder: Path, augment: bool) -> Any:
    scaled = [[value / 255 for value in values] for values in (MEAN, STD)]
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), *([v2.RandAugment()] if augment else [])]
    steps += [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(*scaled)]
    data = datasets.ImageFolder(folder, v2.Compose(steps))
    endless = torch.utils.data.RandomSampler(data, num_samples=10**6)
    return torch.utils.data.DataLoader(data, 64, sampler=endless, num_workers=WORKERS)


def timed(loader: Any) -> float:
    batches = iter(loader)
    return rate(lambda: len(next(batches)[0]), SECONDS)


def main(folder: Path) -> None:
    for augment in (False, True):
        work = Workload(partial(train, folder=folder, augment=augment))
        rounds = [
            (timed(DataLoader(work.pipeline(dali_rs, WORKERS))), timed(torchvision_loader(folder, augment)))
            for _ in range(ROUNDS)
        ]
        ours, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"RandAugment {augment}: dali-rs {ours:.0f}, torchvision {theirs:.0f}, ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

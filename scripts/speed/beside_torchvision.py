"""Times torchvision's ImageNet loader, its port by two imports, and the pipeline written by hand."""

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
from dali_rs import transforms
from dali_rs.plugin.pytorch import DataLoader

WORKERS, SECONDS, ROUNDS = 2, 2, 5
#: So that no epoch ends while it is timed.
SAMPLES = 50_000


def folder_loader(module: Any, loader: Any, folder: Path, augment: bool) -> Any:
    scaled = [[value / 255 for value in values] for values in (MEAN, STD)]
    steps = [module.RandomResizedCrop(224), module.RandomHorizontalFlip(), *([module.RandAugment()] if augment else [])]
    steps += [module.ToImage(), module.ToDtype(torch.float32, scale=True), module.Normalize(*scaled)]
    data = datasets.ImageFolder(folder, module.Compose(steps))
    data.samples *= SAMPLES // len(data)
    return loader(data, 64, shuffle=True, num_workers=WORKERS)


def timed(loader: Any) -> float:
    batches = iter(loader)
    found = rate(lambda: len(next(batches)[0]), SECONDS)
    if isinstance(loader, DataLoader):
        loader.close()
    return found


def main(folder: Path) -> None:
    for augment in (False, True):
        work = Workload(partial(train, folder=folder, augment=augment))
        makers: list[Any] = [
            partial(folder_loader, v2, torch.utils.data.DataLoader, folder, augment),
            partial(folder_loader, transforms, DataLoader, folder, augment),
            lambda work=work: DataLoader(work.pipeline(dali_rs, WORKERS)),
        ]
        rounds = [[timed(make()) for make in makers] for _ in range(ROUNDS)]
        theirs, ported, own = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(
            f"RandAugment {augment}: torchvision {theirs:.0f}, ported {ported:.0f}, by hand {own:.0f}; the port has "
            f"{ported / theirs:.1f} times the first and {ported / own:.0%} of the last"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Times Python data sets beside PyTorch's loader, and counts the threads that a pipeline keeps busy."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision import datasets
from torchvision.transforms import v2

import dali_rs as dali
from dali_rs import fn
from dali_rs.plugin.pytorch import DataLoader

WORKERS, BATCH_SIZE, ROUNDS = 2, 32, 5


class Computed:
    """Each item holds the GIL for `steps` steps of Python."""

    def __init__(self, count: int, steps: int, shape: tuple[int, ...]) -> None:
        self.count, self.steps, self.shape = count, steps, shape

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return np.full(self.shape, sum(step * index % 7 for step in range(self.steps)), np.float32), index


def graph(define: Callable[[], Any], **settings: Any) -> Any:
    return dali.pipeline_def(define, device_id=None, **settings)()


def rate(loader: Any) -> float:
    """Of whole epochs, after one in which the workers start."""
    sum(1 for _ in loader)
    start = time.perf_counter()
    return sum(len(batch[0]) for _ in range(2) for batch in loader) / (time.perf_counter() - start)


def beside_pytorch(name: str, data: Any) -> None:
    def ours() -> Any:
        return DataLoader(
            graph(lambda: fn.readers.dataset(data, random_shuffle=True), batch_size=BATCH_SIZE, py_num_workers=WORKERS)
        )

    def theirs() -> Any:
        return torch.utils.data.DataLoader(data, BATCH_SIZE, True, num_workers=WORKERS, persistent_workers=True)

    rounds = [(rate(ours()), rate(theirs())) for _ in range(ROUNDS)]
    own, other = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"{name}: dali-rs {own:.0f}, PyTorch {other:.0f}, ratio {statistics.median(a / b for a, b in rounds):.2f}")


def busy_threads(name: str, threads: int, batch_size: int, seconds: list[float]) -> None:
    """Each sample sleeps for one of `seconds`, so any number of cores can show it."""
    slept = []

    def sleep(length: Any) -> Any:
        time.sleep(float(length))
        slept.append(float(length))
        return length

    def define() -> Any:
        return fn.python_function(fn.readers.dataset(seconds, random_shuffle=True), function=sleep)

    pipeline, start = graph(define, batch_size=batch_size, num_threads=threads), time.perf_counter()
    while time.perf_counter() - start < 10:
        pipeline.run()
    print(f"{name}: {sum(slept) / (time.perf_counter() - start):.1f} of {threads} threads are busy")


def main(folder: Path) -> None:
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    photos = datasets.ImageFolder(folder, v2.Compose(steps))
    beside_pytorch("Python, small arrays", Computed(1024, 20000, (16,)))
    beside_pytorch("Python, images", Computed(1024, 20000, (3, 224, 224)))
    beside_pytorch("Little Python", Computed(8192, 200, (16,)))
    beside_pytorch("ImageFolder", torch.utils.data.ConcatDataset([photos] * 2))

    sizes = np.array([Path(path).stat().st_size for path, _ in photos.samples] * 10)
    busy_threads("Batch 4, even samples", 32, 4, [0.05] * len(sizes))
    busy_threads("Batch 4, uneven samples", 32, 4, list(0.05 * sizes / sizes.mean()))
    busy_threads("Batch 64, uneven samples", 64, 64, list(0.05 * sizes / sizes.mean()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

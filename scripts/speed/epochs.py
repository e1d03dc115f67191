"""Times the training recipe by epoch, with and without a cache, beside DALI and two loaders made of OpenCV."""

import ctypes
import math
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import nvidia.dali
from compare import rate
from scaling import wait_for_prefetching
from workloads import MEAN, STD, Workload, train

import dali_rs

THREADS, BATCH, SIDE, ROUNDS = 2, 64, 224, 7
Window = tuple[slice, slice]


def random_window(height: int, width: int) -> Window:
    """The recipe's crop. After ten draws that do not fit, it is the whole image."""
    for _ in range(10):
        side, stretch = math.sqrt(height * width * random.uniform(0.08, 1)), (4 / 3) ** random.uniform(-0.5, 0.5)
        rows, columns = int(side / stretch), int(side * stretch)
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randrange(height - rows + 1), random.randrange(width - columns + 1)
            return slice(top, top + rows), slice(left, left + columns)
    return slice(0, height), slice(0, width)


def cropped(image: Any) -> Any:
    return image[random_window(*image.shape[:2])]


class Turbo(threading.local):
    """Decodes only a window, with libjpeg-turbo's fastest and least exact settings."""

    class Region(ctypes.Structure):
        _fields_ = [(name, ctypes.c_int) for name in ("left", "top", "width", "height")]

    # The numbers of `TJPARAM_*` in turbojpeg.h.
    WIDTH, HEIGHT, FAST_UPSAMPLE, FAST_DCT = 5, 6, 9, 10
    LARGEST_MCU = 16

    def __init__(self) -> None:
        path = f"{sys.prefix}/lib/libturbojpeg.so.0"
        # Giving up the GIL for a short call would cost more than the call.
        self.short, self.long = ctypes.PyDLL(path), ctypes.CDLL(path)
        self.short.tj3Init.restype = ctypes.c_void_p
        self.handle = ctypes.c_void_p(self.short.tj3Init(1))
        self.short.tj3Set(self.handle, self.FAST_UPSAMPLE, 1)
        self.short.tj3Set(self.handle, self.FAST_DCT, 1)

    def __call__(self, path: Path) -> Any:
        content = path.read_bytes()
        file = (self.handle, content, ctypes.c_size_t(len(content)))
        if self.short.tj3DecompressHeader(*file) == 0:
            rows, columns = random_window(*(self.short.tj3Get(self.handle, it) for it in (self.HEIGHT, self.WIDTH)))
            left = columns.start // self.LARGEST_MCU * self.LARGEST_MCU
            region = self.Region(left, rows.start, columns.stop - left, rows.stop - rows.start)
            pixels = np.empty((region.height, region.width, 3), np.uint8)
            target = (ctypes.c_void_p(pixels.ctypes.data), 0, 0)
            if not (self.short.tj3SetCroppingRegion(self.handle, region) or self.long.tj3Decompress8(*file, *target)):
                return pixels[:, columns.start - left :]
        return cropped(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def with_opencv(files: list[Path], crop_of: Callable[[Path], Any]) -> Callable[[], int]:
    """The rest of the recipe. It does not antialias, and so does less work."""
    pool, batch = ThreadPoolExecutor(THREADS), np.empty((BATCH, 3, SIDE, SIDE), np.float32)

    def work(samples: Any) -> int:
        for planes in samples:
            image = cv2.resize(crop_of(random.choice(files)), (SIDE, SIDE))
            for at, plane in enumerate(cv2.split(cv2.flip(image, 1) if random.getrandbits(1) else image)):
                cv2.addWeighted(plane, 1 / STD[at], plane, 0, -MEAN[at] / STD[at], planes[at], cv2.CV_32F)
        return len(samples)

    return lambda: sum(pool.map(work, np.array_split(batch, THREADS)))


def pipeline(dali: Any, folder: Path, **decoding: Any) -> Any:
    return Workload(partial(train, folder=folder, **decoding)).pipeline(dali, THREADS)


def later_epochs(step: Callable[[], int]) -> float:
    found = rate(step, 1)
    wait_for_prefetching()
    return found


def first_epoch(folder: Path, files: int, **decoding: Any) -> float:
    """Each image's first time, from `build` on. Small batches keep prefetching out of the second epoch."""
    loader, samples = Workload(partial(train, folder=folder, **decoding)).pipeline(dali_rs, THREADS, 4), 0
    start = time.perf_counter()
    while samples < files - 16:
        samples += len(loader.run()[0])
    return samples / (time.perf_counter() - start)


def main(folder: Path, scratch: Path) -> None:
    cv2.setNumThreads(0)
    files = sorted(folder.glob("*/*"))
    decoded = {path: cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in files}
    pipelines = {
        "DALI": pipeline(nvidia.dali, folder),
        "dali-rs": pipeline(dali_rs, folder),
        "dali-rs, `cache_size`": pipeline(dali_rs, folder, cache_size=2**14),
        "dali-rs, `cache_dir`": pipeline(dali_rs, folder, cache_dir=scratch / "kept"),
    }
    steps: dict[str, Callable[[], int]] = {
        name: partial(lambda it: len(it.run()[0]), it) for name, it in pipelines.items()
    }
    steps["libjpeg-turbo and OpenCV"] = with_opencv(files, Turbo())
    steps["Decoded images and OpenCV"] = with_opencv(files, lambda path: cropped(decoded[path]))
    for step in steps.values():
        for _ in range(0, 3 * len(files), BATCH):
            step()
    timers: dict[str, Callable[[], float]] = {name: partial(later_epochs, step) for name, step in steps.items()}
    first = partial(first_epoch, folder, len(files))
    timers["First epoch"] = first
    timers["First epoch, filling `cache_size`"] = partial(first, cache_size=2**14)
    timers["First epoch, filling `cache_dir`"] = lambda: first(cache_dir=tempfile.mkdtemp(dir=scratch))
    timers["First epoch, with a full `cache_dir`"] = partial(first, cache_dir=scratch / "kept")
    wait_for_prefetching()
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    print(f"| Loader | Samples a second | Times DALI {nvidia.dali.__version__} |\n|---|---|---|")
    for name in timers:
        speed, ratio = (statistics.median(it[name] / (it["DALI"] if over else 1) for it in rounds) for over in (0, 1))
        print(f"| {name} | {speed:,.0f} | {ratio:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1]), Path(name))

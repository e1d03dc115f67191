"""Prints how speed and memory change with threads, batch size, pixels, time and the length of a file list."""

import importlib
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from compare import rate
from workloads import Workload, train, workloads

import dali_rs

ROUNDS = 7


def step(pipeline: Any) -> int:
    return len(pipeline.run()[0])


def wait_for_prefetching() -> None:
    while True:
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def together(*pipelines: Any) -> float:
    """The samples a second of pipelines that run at once."""
    wait_for_prefetching()
    with ThreadPoolExecutor(len(pipelines)) as pool:
        return sum(pool.map(lambda pipeline: rate(partial(step, pipeline), 1), pipelines))


def ratios(*groups: Sequence[Any]) -> list[float]:
    """The rate of each later group over that of the first. They take turns."""
    rounds = [[together(*group) for group in groups] for _ in range(ROUNDS)]
    return [statistics.median(rates[at] / rates[0] for rates in rounds) for at in range(1, len(groups))]


def enlarged(work: Workload, width: int, height: int, count: int) -> Workload:
    import cv2

    return replace(work, inputs=[[cv2.resize(it, (width, height)) for it in work.inputs[0][:count]]])


def mebibytes(field: str) -> float:
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """Memory is measured in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def memory(package: str, folder: Path, batches: int) -> str:
    dali = importlib.import_module(package)
    before, start = mebibytes("VmRSS"), time.perf_counter()
    pipeline = Workload(partial(train, folder=folder)).pipeline(dali, 2)
    step(pipeline)
    first, resident = time.perf_counter() - start, []
    for _ in range(batches):
        step(pipeline)
        resident.append(mebibytes("VmRSS"))
    return (
        f"{package}: first batch {first * 1000:.0f} ms; MiB after import {before:.0f}, at batch 200 {resident[199]:.0f}"
        f", at the last {resident[-1]:.0f}, peak {mebibytes('VmHWM'):.0f}"
    )


def open_list(path: Path, count: int) -> str:
    before, start = mebibytes("VmRSS"), time.perf_counter()
    with dali_rs.Pipeline(batch_size=1, device_id=None) as pipeline:
        pipeline.set_outputs(*dali_rs.fn.readers.file(file_list=str(path), random_shuffle=True))
    pipeline.build()
    spent, each = time.perf_counter() - start, (mebibytes("VmHWM") - before) * 2**20 / count
    return f"a list of {count:,} files: {spent:.2f} s, at most {each:.0f} bytes a file"


def serial_share(folder: Path, **decoding: Any) -> str:
    """The time of the threads that there is only one of, and so the number of workers that they could feed."""

    def nanoseconds() -> dict[str, int]:
        times = dict.fromkeys(("dali-worker", "dali-driver", "consumer"), 0)
        for task in Path("/proc/self/task").iterdir():
            name = (task / "comm").read_text()[:11]
            times[name if name in times else "consumer"] += int((task / "schedstat").read_text().split()[0])
        return times

    pipeline = Workload(partial(train, folder=folder, **decoding)).pipeline(dali_rs, 2)
    rate(partial(step, pipeline), 1)
    before, samples = nanoseconds(), sum(step(pipeline) for _ in range(400))
    work, driver, consumer = ((time - before[name]) / samples / 1000 for name, time in nanoseconds().items())
    return (
        f"train with {decoding}: us a sample {work:.0f} in workers, {driver:.2f} in the driver, {consumer:.2f} in the"
        f" consumer; enough for {work / (driver + consumer):.0f} workers"
    )


def main(folder: Path) -> None:
    known = workloads(folder)
    huge = {f"{name} of one 8K image": enlarged(known[name], 7680, 4320, 1) for name in ("blur-7", "resize-lanczos")}
    for name, work in ({name: known[name] for name in ("train", "validate", "chain", "blur-7")} | huge).items():
        one, other, two, many = (work.pipeline(dali_rs, threads) for threads in (1, 1, 2, 16))
        # Two pipelines share nothing but the machine, so they show what its second core is worth.
        gains = ratios([one], [two], [many], [one, other])
        print("{}: times 1 thread, {:.2f} on 2, {:.2f} on 16, {:.2f} for two pipelines".format(name, *gains))

    sizes = (64, 1, 4, 16, 256, 1024)
    shares = ratios(*([known["train"].pipeline(dali_rs, 2, size)] for size in sizes))
    for size, share in zip(sizes[1:], shares, strict=True):
        print(f"train in batches of {size}: {share:.2f} times the speed at {sizes[0]}")

    for name in ("blur-7", "resize-down"):
        (ratio,) = ratios(*([it.pipeline(dali_rs, 2)] for it in (enlarged(known[name], 2024, 1518, 32), known[name])))
        print(f"{name} on ten times the pixels: {ratio:.1f} times as long")

    print(alone(serial_share, folder))
    print(alone(partial(serial_share, cache_size=2**14), folder))
    print(alone(memory, "dali_rs", folder, 5000))
    print(alone(memory, "nvidia.dali", folder, 200))

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "list.txt")
        for count in (10**6, 10**7):
            with path.open("w") as lines:
                lines.writelines(f"n{at % 1000:08}/n{at % 1000:08}_{at}.JPEG {at % 1000}\n" for at in range(count))
            Path(scratch, "n00000000").mkdir(exist_ok=True)
            Path(scratch, "n00000000/n00000000_0.JPEG").touch()
            print(alone(open_list, path, count))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

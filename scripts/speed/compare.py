"""Prints the samples a second of dali-rs, NVIDIA DALI and OpenCV, which take turns."""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from workloads import Workload, workloads

import dali_rs


def rate(step: Callable[[], int], seconds: float) -> float:
    """`step` gives the number of samples that it has done."""
    for _ in range(4):
        step()
    start, samples = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < seconds:
        samples += step()
    return samples / spent


def time_pipeline(dali: Any, work: Workload, threads: int, seconds: float) -> float:
    pipeline = work.pipeline(dali, threads)
    return rate(lambda: len(pipeline.run()[0]), seconds)


def time_opencv(work: Workload, threads: int, seconds: float) -> float:
    call, samples = work.opencv, work.inputs[0] if work.inputs else []
    if call is None:
        return 0

    def share(thread: int) -> int:
        return sum(call(sample) is not None for sample in samples[thread::threads])

    with ThreadPoolExecutor(threads) as pool:
        return rate(lambda: sum(pool.map(share, range(threads))), seconds)


def chart(ratios: dict[str, float]) -> str:
    """Bars on a logarithmic scale, from the speed of the faster rival."""
    origin, scale, rows = 170, 95, []
    for row, (name, ratio) in enumerate(ratios.items()):
        y, length = 34 + 20 * row, scale * math.log2(ratio)
        rows += [
            f'<text x="8" y="{y + 12}">{name}</text>',
            f'<rect x="{origin + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" height="15" fill="#2b6cb0"/>',
            f'<text x="{origin + max(length, 0) + 5:.0f}" y="{y + 12}">{ratio:.1f}</text>',
        ]
    size = f'width="{origin + scale * math.log2(max(4, *ratios.values())) + 60:.0f}" height="{20 * len(ratios) + 42}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    title = '<text x="8" y="20" font-weight="bold">Times the faster of DALI and OpenCV (log scale)</text>'
    return "\n".join([head, f'<rect {size} fill="white"/>', title, *rows, "</svg>\n"])


def main() -> None:
    import cv2
    import nvidia.dali

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of class folders")
    parser.add_argument("names", nargs="*", help="the workloads; by default all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_intermixed_args()
    cv2.setNumThreads(1)

    known, ratios, how = workloads(options.folder), {}, (options.threads, options.seconds)
    print("| Workload | dali-rs | DALI | OpenCV | Times DALI | Times the faster |\n" + "|---" * 6 + "|")
    for name in options.names or known:
        work = known[name]
        rounds = [
            (time_pipeline(dali_rs, work, *how), time_pipeline(nvidia.dali, work, *how), time_opencv(work, *how))
            for _ in range(options.rounds)
        ]
        ours, theirs, opencv = rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
        ratios[name] = ours / max(theirs, opencv)
        cells = [name, *(f"{it:,.0f}" if it else "" for it in rates), f"{ours / theirs:.1f}", f"{ratios[name]:.1f}"]
        print("| " + " | ".join(cells) + " |", flush=True)
    if options.chart:
        options.chart.write_text(chart(ratios))


if __name__ == "__main__":
    main()

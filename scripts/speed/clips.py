"""Times random clips of 16 frames, 4 apart, beside torchcodec and decord. Each runs on 2 threads."""

import importlib
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from compare import rate

THREADS, BATCH, SECONDS, ROUNDS = 2, 2, 4, 3
LENGTH, STRIDE, FRAMES, FILES = 16, 4, 300, 3
KINDS = {
    "H.264, 340x256": "-s 340x256 -c:v libx264",
    "H.264, 1280x720": "-s 1280x720 -c:v libx264 -preset fast",
    "H.264 with no B-frames, 340x256": "-s 340x256 -c:v libx264 -bf 0",
}


def make_videos(photos: list[Path], options: str, folder: Path) -> list[str]:
    """Ten seconds of a pan and zoom over each photograph, with grain."""
    motion = f"scale=1600:900,zoompan=z=1.2+on/600:x=on:y=on/3:d={FRAMES}:s=1280x720:fps=30,noise=alls=6:allf=t"
    paths = [str(folder / f"{number}.mp4") for number in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        command = ["ffmpeg", "-v", "error", "-i", str(photo), "-vf", motion, "-pix_fmt", "yuv420p"]
        subprocess.run([*command, *options.split(), path], check=True)
    return paths


def ours(paths: list[str]) -> float:
    dali = importlib.import_module("dali_rs")
    with dali.Pipeline(BATCH, THREADS, None) as pipeline:
        cut = {"sequence_length": LENGTH, "stride": STRIDE, "step": 1}
        pipeline.set_outputs(dali.fn.readers.video(filenames=paths, random_shuffle=True, **cut))
    found = rate(lambda: len(pipeline.run()[0]), SECONDS)
    pipeline.close()
    return found


def rival(name: str, paths: list[str]) -> float:
    """Each clip opens its file, as in a data set, and two are decoded at a time."""
    library, pool = importlib.import_module(name), ThreadPoolExecutor(THREADS)

    def clip() -> Any:
        path, start = random.choice(paths), random.randrange(FRAMES - (LENGTH - 1) * STRIDE)
        frames = list(range(start, FRAMES, STRIDE))[:LENGTH]
        if name == "decord":
            return library.VideoReader(path, num_threads=1).get_batch(frames)
        return library.VideoDecoder(path, num_ffmpeg_threads=1, seek_mode="approximate").get_frames_at(frames)

    waiting = deque(pool.submit(clip) for _ in range(4 * THREADS))

    def step() -> int:
        waiting.popleft().result()
        waiting.append(pool.submit(clip))
        return 1

    found = rate(step, SECONDS)
    pool.shutdown(cancel_futures=True)
    return found


def timed(name: str, paths: list[str]) -> float:
    return ours(paths) if name == "dali_rs" else rival(name, paths)


def main(photos: Path) -> None:
    names = ["dali_rs", "torchcodec.decoders", "decord"]
    # Each brings its own FFmpeg, so each run has its own process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as apart:
        for kind, options in KINDS.items():
            with tempfile.TemporaryDirectory() as folder:
                paths = make_videos(sorted(photos.rglob("*.[jJ][pP]*[gG]"))[:FILES], options, Path(folder))
                rounds = [[apart.submit(timed, name, paths).result() for name in names] for _ in range(ROUNDS)]
            own, *others = (statistics.median(column) for column in zip(*rounds, strict=True))
            print(f"| {kind} | {own:.1f} | {others[0]:.1f} | {others[1]:.1f} | {own / max(others):.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Prints the training recipe's speed from a slow server and from Parquet, and the cost of very many shards."""

import io
import json
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from scaling import alone, mebibytes
from slow_server import serving
from workloads import MEAN, STD

import dali_rs as dali
from dali_rs import fn

ROUNDS, SAMPLES, SHARDS, TIMED_BATCHES, DELAY = 5, 4000, 8, 250, 0.05


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    with tarfile.open(path, "w") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def write_forms(photos: Path, folder: Path) -> list[str]:
    """The same samples as files, shards and Parquet. Gives the files' names."""
    originals = [path.read_bytes() for path in sorted(photos.glob("*/*"))]
    samples = {f"{number}.jpg": originals[number % len(originals)] for number in range(SAMPLES)}
    for name, data in samples.items():
        (folder / name).write_bytes(data)
    for shard in range(SHARDS):
        own = list(samples.items())[shard * SAMPLES // SHARDS :][: SAMPLES // SHARDS]
        write_tar(folder / f"{shard}.tar", own)
        # Row groups as Hugging Face has them for images. No dictionary, which would gain from the repeats.
        table = pa.table({"image": [{"bytes": data} for _, data in own]})
        pq.write_table(table, folder / f"{shard}.parquet", row_group_size=100, use_dictionary=False)
    dali.index_shards(folder / "*.tar")
    return list(samples)


def timed(read: Callable[[], Any]) -> tuple[float, float, float]:
    """The seconds to the first batch, and then the samples a second, of the clock and of this process's time."""

    @dali.pipeline_def(batch_size=64, num_threads=2, device_id=None, continuous=True)
    def train() -> Any:
        images = fn.resize(fn.decoders.image_random_crop(read()), size=[224, 224])
        return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), mean=MEAN, std=STD)

    defined, pipeline = time.perf_counter(), train()
    pipeline.run()
    start, used = time.perf_counter(), time.process_time()
    samples = sum(len(pipeline.run()[0]) for _ in range(TIMED_BATCHES))
    result = start - defined, samples / (time.perf_counter() - start), samples / (time.process_time() - used)
    pipeline.close()
    return result


def speeds(photos: Path, folder: Path, url: str) -> None:
    names, every = write_forms(photos, folder), f"{{0..{SHARDS - 1}}}"
    forms: dict[str, Callable[[Any], Any]] = {
        "files": lambda root: fn.readers.file(file_root=root, files=names, random_shuffle=True)[0],
        "shards": lambda root: fn.readers.webdataset(paths=f"{root}/{every}.tar", ext="jpg", random_shuffle=True),
        "Parquet": lambda root: fn.readers.parquet(
            paths=f"{root}/{every}.parquet", columns="image.bytes", random_shuffle=True
        ),
    }
    places = {"local": folder, "remote": url}
    ways = {f"{place} {form}": partial(read, root) for place, root in places.items() for form, read in forms.items()}
    rounds = [{name: timed(read) for name, read in ways.items()} for _ in range(ROUNDS)]
    for name in ways:
        first, rate = (statistics.median(each[name][at] for each in rounds) for at in (0, 1))
        shares = (statistics.median(each[name][at] / each["local files"][at] for each in rounds) for at in (1, 2))
        words = "{:.0%} of local files, or {:.0%} without the server's time".format(*shares)
        print(f"{name}: first batch {first:.2f} s, {rate:.0f} a second, {words}", flush=True)


def many_shards(url: str, count: int) -> str:
    before, start = mebibytes("VmRSS"), time.perf_counter()
    with dali.Pipeline(batch_size=1000, num_threads=2, device_id=None) as pipeline:
        paths = f"{url}/{count}/copy-{{1..{count}}}-0.tar"
        pipeline.set_outputs(fn.readers.webdataset(paths=paths, ext="cls", random_shuffle=True, name="shards"))
    total, opened, held = pipeline.epoch_size("shards"), time.perf_counter(), mebibytes("VmRSS") - before
    pipeline.run()
    first = time.perf_counter()
    samples = sum(len(pipeline.run()[0]) for _ in range(3000))
    return (
        f"{count:,} shards, {total:,} samples: open in {opened - start:.2f} s and {held:.0f} MiB, first batch"
        f" {first - opened:.2f} s later, then {samples / (time.perf_counter() - first):.0f} a second;"
        f" peak {mebibytes('VmHWM') - before:.0f} MiB"
    )


def sizes(folder: Path, url: str) -> None:
    for count in (10_000, 100_000):
        (own := folder / str(count)).mkdir()
        write_tar(own / "0.tar", ((f"{number}.cls", b"7") for number in range(10_000)))
        dali.index_shards(own)
        index = json.loads((own / "dali-index.json").read_text())
        index["shards"] = {f"copy-{number + 1}-0.tar": index["shards"]["0.tar"] for number in range(count)}
        (own / "dali-index.json").write_text(json.dumps(index))
        print(alone(many_shards, url, count), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch), DELAY) as address:
        sizes(Path(scratch), address)
        speeds(Path(sys.argv[1]), Path(scratch), address)

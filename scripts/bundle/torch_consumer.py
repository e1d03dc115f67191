"""Feeds a real PyTorch from a mixed pipeline, in the ways that would show memory being recycled too early."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

import dali_rs as dali
from dali_rs import fn
from dali_rs.plugin.pytorch import DataLoader

BATCH_SIZE, STEPS = 32, 24
#: About 20 ms, which keeps a stream far behind the pipeline.
BUSY_CYCLES = 30_000_000


@dali.pipeline_def(batch_size=BATCH_SIZE, seed=1)
def crops(device: str, to_host: bool = False) -> Any:
    names = [f"tests/images/jpeg_baseline_{sampling}.jpg" for sampling in (420, 422, 444)]
    files, _ = fn.readers.file(files=names * (BATCH_SIZE * STEPS // len(names)))
    images = fn.decoders.image_random_crop(files, device=device)
    images = fn.resize(images, size=[96, 96], interp_type=dali.types.INTERP_NN)
    return images.cpu() if to_host else images


def late_copies(batches: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Reads each batch long after it has been dropped."""
    copies = []
    for images in batches:
        torch.cuda._sleep(BUSY_CYCLES)
        copies.append(images.to("cuda", non_blocking=True, copy=True))
    return copies


def prefetched(loader: DataLoader) -> Iterator[torch.Tensor]:
    """Takes each batch on a side stream."""
    side, batches = torch.cuda.Stream(), iter(loader)
    for _ in range(len(loader)):
        with torch.cuda.stream(side):
            [images] = next(batches)
        torch.cuda.current_stream().wait_stream(side)
        images.record_stream(torch.cuda.current_stream())
        yield images


def copied_out(pipeline: dali.Pipeline) -> Iterator[torch.Tensor]:
    for [batch] in pipeline:
        images = torch.empty(BATCH_SIZE, 96, 96, 3, dtype=torch.uint8, device="cuda")
        batch.copy_to_external(images.data_ptr(), torch.cuda.current_stream(), non_blocking=True)
        yield images


def main() -> None:
    expected = torch.stack([images for [images] in DataLoader(crops("cpu"))])
    ways: dict[str, Callable[[], Iterable[torch.Tensor]]] = {
        "the loader": lambda: (images for [images] in DataLoader(crops("mixed"))),
        "a side stream": lambda: prefetched(DataLoader(crops("mixed"))),
        "outputs on the host": lambda: (images for [images] in DataLoader(crops("mixed", to_host=True))),
        "pin_memory": lambda: (images for [images] in DataLoader(crops("cpu"), pin_memory=True)),
        "DLPack": lambda: (torch.from_dlpack(batch) for [batch] in crops("mixed")),
        "the CUDA array interface": lambda: (torch.as_tensor(batch, device="cuda") for [batch] in crops("mixed")),
        "copy_to_external": lambda: copied_out(crops("mixed")),
    }
    wrong = [name for name, way in ways.items() if not torch.equal(torch.stack(late_copies(way())).cpu(), expected)]
    print(f"{len(ways) - len(wrong)} of {len(ways)} ways give the CPU's pixels")

    loader, unfinished, start = DataLoader(crops("mixed")), 0, time.perf_counter()
    for _ in loader:
        unfinished += not torch.cuda.current_stream().query()
        torch.cuda._sleep(BUSY_CYCLES)
    print(f"{unfinished} of {STEPS} steps began with the GPU still at work, in {time.perf_counter() - start:.2f} s")
    if wrong or unfinished < STEPS // 2:
        raise SystemExit(f"wrong pixels from {wrong}" if wrong else "the loader drains the GPU")


if __name__ == "__main__":
    main()

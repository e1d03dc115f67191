"""Times PyTorch on most workloads of dali-ops/benches/gpu.rs, with the same names and shapes."""

import statistics
from collections.abc import Callable

import torch
from torch.nn import functional

SAMPLES, SIDE, ROUNDS = 64, 512, 21


def workloads(device: str, samples: int, side: int) -> dict[str, Callable[[], torch.Tensor]]:
    """PyTorch filters floats only, so the uint8 workloads include its conversions."""
    pixels = torch.randint(256, (samples, side, side, 3), dtype=torch.uint8, device=device)
    floats = pixels.float()
    masks = (pixels[..., 0] % 8).long()
    window = torch.exp(-0.5 * (torch.arange(-3.0, 4.0, device=device) / 1.4) ** 2)
    window = (window / window.sum()).repeat(3, 1, 1, 1)
    cross = torch.tensor([[0.25, 0.5, 0.25], [0.5, -3.0, 0.5], [0.25, 0.5, 0.25]], device=device)
    order = torch.arange(samples, device=device).flip(0)
    small, large = side * 7 // 16, side * 3 // 2

    def planes(images: torch.Tensor) -> torch.Tensor:
        return images.permute(0, 3, 1, 2).float()

    def blur(images: torch.Tensor) -> torch.Tensor:
        across = functional.conv2d(functional.pad(planes(images), [3] * 4, "reflect"), window, groups=3)
        return functional.conv2d(across, window.transpose(2, 3), groups=3)

    def laplacian() -> torch.Tensor:
        padded = functional.pad(planes(floats), [1] * 4, "reflect")
        return functional.conv2d(padded, cross.repeat(3, 1, 1, 1), groups=3)

    def resize(images: torch.Tensor, size: int) -> torch.Tensor:
        return functional.interpolate(planes(images), size, mode="bilinear", antialias=size < side)

    return {
        "blur-7-uint8": lambda: blur(pixels).round().byte(),
        "blur-7-float32": lambda: blur(floats),
        "laplacian-3-float32": laplacian,
        "resize-down-uint8": lambda: resize(pixels, small).round().byte(),
        "resize-down-float32": lambda: resize(floats, small),
        "resize-up-float32": lambda: resize(floats, large),
        "resize-nearest-float32": lambda: functional.interpolate(planes(floats), large, mode="nearest-exact"),
        "random-resized-crop": lambda: resize(pixels, small).round().byte(),
        "normalize": lambda: ((planes(pixels.flip(2)) - 120) / 60).contiguous(),
        "flip": lambda: pixels.flip(2),
        "cast": pixels.float,
        "cat-channels": lambda: torch.cat([floats, floats], 3),
        "stack": lambda: torch.stack([floats, floats], 1),
        "one-hot": lambda: functional.one_hot(masks, 8).float(),
        "permute-batch": lambda: floats[order],
    }


def microseconds(work: Callable[[], torch.Tensor]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return 1000 * float(start.elapsed_time(end))


def main() -> None:
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}, median of {ROUNDS}")
    print(f"{'kernel':24}{'microseconds':>12}")
    for name, work in workloads("cuda", SAMPLES, SIDE).items():
        work()
        print(f"{name:24}{statistics.median(microseconds(work) for _ in range(ROUNDS)):12.1f}")


if __name__ == "__main__":
    main()

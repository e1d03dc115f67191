"""Runs each workload that draws no random numbers on NVIDIA DALI and on dali-rs, and compares their batches."""

import sys
from pathlib import Path

import numpy as np
import nvidia.dali
from workloads import workloads

import dali_rs

RANDOM = {"train", "randaugment", "chain"}


def main(folder: Path) -> None:
    for name, work in workloads(folder).items():
        if name in RANDOM:
            continue
        ours, theirs = (work.pipeline(dali, 2).run()[0] for dali in (dali_rs, nvidia.dali))
        got, expected = ours.as_array(), theirs.as_array()
        if (got.shape, got.dtype, ours.layout()) != (expected.shape, expected.dtype, theirs.layout()):
            sys.exit(f"{name}: {got.dtype}{got.shape}, but DALI gives {expected.dtype}{expected.shape}")
        difference = np.abs(got.astype(np.float32) - expected)
        print(f"{name}: {got.dtype}, largest difference {difference.max():.3g}, mean {difference.mean():.3g}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Tries an installed wheel: a pipeline, each library that it links or loads, and the README's example."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import dali_rs as dali
from dali_rs import eager, fn

ROOT = Path(__file__).resolve().parents[1]
IMAGES, SAMPLES = ROOT / "dali-ops/tests/images", ROOT / "dali-python/tests/samples"


def try_engine() -> None:
    with dali.Pipeline(3, 2, None) as pipeline:
        files, labels = fn.readers.file(file_root="train", random_shuffle=True)
        pipeline.set_outputs(fn.crop_mirror_normalize(fn.resize(fn.decoders.image(files), size=[8, 8])), labels)
    assert pipeline.run()[0].as_array().shape == (3, 3, 8, 8)
    pipeline.close()
    for name in ["jpeg_baseline_420.jpg", "png_rgb.png", "tiff_lzw.tiff"]:
        image = eager.decoders.image((IMAGES / name).read_bytes())
        np.testing.assert_allclose(image, np.load(IMAGES / f"expected/{name}.npy").astype(int), atol=1)
    assert eager.decoders.image((SAMPLES / "jpeg/arithmetic.jpg").read_bytes()).shape == (32, 48, 3)
    assert eager.decoders.audio((ROOT / "dali-ops/tests/ops/audio/files/opus.ogg").read_bytes())[0].shape == (160, 2)


def try_ffmpeg() -> None:
    assert eager.decoders.image((SAMPLES / "avif/6.avif").read_bytes()).shape == (10, 6, 3)
    assert eager.decoders.video(b"YUV4MPEG2 W2 H1 F25:1 Cmono\nFRAME\naaFRAME\nbb").shape == (2, 1, 2, 3)


def try_readme() -> None:
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(example, {"__name__": "readme"})


if __name__ == "__main__":
    steps = {"engine": try_engine, "ffmpeg": try_ffmpeg, "readme": try_readme}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(4):
            Path(folder, f"train/{number}").mkdir(parents=True)
            shutil.copy(IMAGES / "jpeg_baseline_420.jpg", Path(folder, f"train/{number}"))
        os.chdir(folder)
        for step in sys.argv[1:] or steps:
            steps[step]()
            print(f"{step}: works, from {Path(dali.__file__).parent}")
        os.chdir(ROOT)

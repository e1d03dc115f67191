"""Video on each FFmpeg that is at hand. The tests in Rust use the system's."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

PACKAGES = Path(sysconfig.get_path("platlib"))
PROGRAM = """
import sys, numpy as np, dali_rs
try:
    for name in sys.argv[1:]:
        whole, some = (dali_rs.eager.decoders.video(open(name, "rb").read(), frames=it) for it in (None, [17, 3]))
        assert np.array_equal(np.asarray(whole)[[17, 3]], some)
        np.save(name, whole)
    print(next(line for line in open("/proc/self/maps") if "libavcodec" in line))
except dali_rs.DaliError as error:
    print(error)
"""
CLIPS = {
    "plain.mp4": "-f lavfi -i testsrc2=size=64x48:rate=10:duration=3 -g 8 -bf 2 -colorspace bt709",
    "turned.mp4": "-i plain.mp4 -c copy -metadata:s:v rotate=90",
    "variable.mkv": "-i plain.mp4 -vf setpts=N*N -vsync passthrough -c:v libx264 -g 7 -color_range pc",
    "late.ts": "-i plain.mp4 -ss 0.3 -c copy -copyinkf",
}


def ffmpeg(options):
    return subprocess.run(f"ffmpeg -nostdin -v fatal {options}".split(), check=True, stdout=subprocess.PIPE).stdout


def decode(libraries, *names):
    settings = os.environ | {"DALI_FFMPEG": str(libraries)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM, *names], env=settings, text=True)


@pytest.mark.parametrize("libraries", ["", "opencv_python_headless.libs"])
def test_frames_are_those_of_the_ffmpeg_command(libraries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, options in CLIPS.items():
        ffmpeg(f"{options} {name}")
    assert (libraries or "av.libs") in decode(libraries and PACKAGES / libraries, *CLIPS)
    for name in CLIPS:
        frames = np.load(f"{name}.npy")
        expected = np.frombuffer(ffmpeg(f"-i {name} -vsync passthrough -pix_fmt rgb24 -f rawvideo -"), np.uint8)
        assert len(frames) == (22 if name == "late.ts" else 30)
        np.testing.assert_allclose(frames.ravel(), expected.astype(int), atol=3, err_msg=name)


def test_without_ffmpeg_the_error_says_what_to_install(tmp_path):
    assert "pip install av" in decode(tmp_path, __file__)

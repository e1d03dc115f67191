"""What Python adds to the cache of images."""

import shutil
from pathlib import Path

import pytest

from dali_rs import Pipeline, fn
from dali_rs.plugin.pytorch import DataLoader

IMAGES = Path(__file__).parents[2] / "dali-ops/tests/images"


def test_the_cache_outlasts_a_loader_s_epochs():
    with Pipeline(batch_size=2, num_threads=1, device_id=None) as pipeline:
        files, _ = fn.readers.file(files=sorted(IMAGES.glob("jpeg_baseline_*")))
        pipeline.set_outputs(fn.decoders.image(files, cache_size=1, cache_type="threshold"))
    loader = DataLoader(pipeline)
    for epoch in (0, 5, 1, 9):
        loader.set_epoch(epoch)
        assert len(list(loader)) == 2
    hits, _, asked = loader.statistics().split("%, ")[1].split()[:3]
    assert int(asked) - int(hits) == 3


def test_a_cache_that_cannot_grow_warns(tmp_path):
    with Pipeline(batch_size=1, device_id=None) as pipeline:
        pipeline.set_outputs(fn.decoders.image(fn.external_source(name="file"), cache_dir=tmp_path / "cache"))
    pipeline.build()
    shutil.rmtree(tmp_path / "cache")
    pipeline.feed_input("file", [(IMAGES / "png_rgb.png").read_bytes()])
    with pytest.warns(UserWarning, match="the cache takes no more images"):
        assert pipeline.run()[0].shape() == [(32, 48, 3)]

"""The programs of examples/python/recipes, on data that is made up."""

import json
import runpy
import wave

import cv2
import numpy as np
import pytest
import torch
from pictures import picture
from PIL import Image
from support import ROOT
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from dali_rs.plugin.pytorch import DataLoader


def batch(recipe, function, *arguments, **settings):
    make = runpy.run_path(str(ROOT / f"examples/python/recipes/{recipe}.py"))[function]
    return next(iter(DataLoader(make(*arguments, **{"batch_size": 4} | settings))))


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.fixture
def folder(tmp_path):
    for number in range(4):
        picture(300 + 7 * number, 401 - 30 * number, number).save(made(tmp_path / f"class{number}/a.jpg"))
    return tmp_path


def test_imagenet(folder):
    images, soft = batch("imagenet", "training", folder, 10)
    assert images.shape == (4, 3, 224, 224) and soft.min() == pytest.approx(0.01) and soft.sum() == pytest.approx(4)
    steps = [v2.Resize(256), v2.CenterCrop(224), v2.ToImage(), v2.ToDtype(torch.float32, True)]
    steps.append(v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    want = torch.stack([image for image, _ in ImageFolder(folder, v2.Compose(steps))])
    assert 58 * (batch("imagenet", "evaluation", folder)[0] - want).abs().mean() < 0.3


def test_multi_crop(folder):
    views = batch("multi_crop", "training", folder, 2)
    assert [it.shape for it in views] == [(4, 3, 224, 224)] * 2 + [(4, 3, 96, 96)] * 2 and not views[2].equal(views[3])


def test_detection(tmp_path):
    image = np.zeros((90, 120, 3), np.uint8)
    image[20:70, 30:90] = 255
    Image.fromarray(image).save(made(tmp_path / "train2017/a.png"))
    content = {
        "images": [{"id": it, "file_name": "a.png", "width": 120, "height": 90} for it in range(4)],
        "annotations": [{"image_id": it, "category_id": 1, "bbox": [30, 20, 60, 50]} for it in range(4)],
        "categories": [{"id": 1, "name": "square"}],
    }
    made(tmp_path / "annotations/instances_train2017.json").write_text(json.dumps(content))
    images, boxes, labels = batch("detection", "training", tmp_path, 128)
    assert images.shape == (4, 3, 128, 128) and sum(map(len, labels)) == sum(map(len, boxes)) > 4
    for image, own in zip(images, boxes, strict=True):
        assert all(image[:, top:bottom, left:right].mean() > 0.45 for left, top, right, bottom in own.round().int())


def test_segmentation(tmp_path):
    for number in range(4):
        mask = (np.asarray(picture(100, 90, number))[..., 0] > 110).astype(np.uint8)
        Image.fromarray(mask).save(made(tmp_path / f"masks/{number}.png"))
        Image.fromarray(mask * 255).save(made(tmp_path / f"images/{number}.jpg"))
    images, masks = batch("segmentation", "training", tmp_path, 96)
    assert masks.shape == (4, 96, 96, 1) and ((images[:, 0] > 0) == masks[..., 0]).float().mean() > 0.95


def test_volumes(tmp_path):
    for number in range(4):
        scan = np.random.default_rng(number).normal(size=(1, 20, 30, 25)).astype(np.float32)
        np.save(made(tmp_path / f"images/{number}.npy"), scan)
        np.save(made(tmp_path / f"masks/{number}.npy"), (scan > 0).astype(np.uint8))
    images, masks = batch("volumes", "training", tmp_path, 16)
    assert images.shape == masks.shape == (4, 1, 16, 16, 16) and ((images > 0) == masks).float().mean() > 0.95


def slaney_bank(bands):
    """Triangles of area 1, on a scale that is linear up to 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    triangles = [np.interp(np.arange(201) * 40, edges[at : at + 3], [0, 1, 0]) for at in range(bands)]
    return np.array(triangles) * (2 / (edges[2:] - edges[:-2]))[:, None]


def test_speech(tmp_path):
    sounds = [np.random.default_rng(it).integers(-9000, 9000, int(it * 16000), np.int16) for it in (1, 2, 3, 31)]
    for number, sound in enumerate(sounds):
        with wave.open(str(tmp_path / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(sound.tobytes())
    for got, sound in zip(batch("speech", "whisper", tmp_path)[0], sounds, strict=True):
        padded = torch.tensor(np.pad(sound / 32768, (0, 480000))[:480000])
        spectra = torch.stft(padded, 400, 160, window=torch.hann_window(400).double(), return_complex=True)[:, :-1]
        levels = (torch.tensor(slaney_bank(80)) @ spectra.abs() ** 2).clamp(1e-10).log10()
        torch.testing.assert_close(got.double(), (levels.clamp(levels.max() - 8) + 4) / 4, atol=1e-3, rtol=0)
    levels, shapes, _ = batch("speech", "training", tmp_path, batch_size=2)
    assert shapes[:, 1].tolist() in ([3101, 301], [201, 101]) and levels.shape == (2, 80, shapes[0, 1])


def test_video(tmp_path):
    for label in range(2):
        writer = cv2.VideoWriter(made(tmp_path / f"class{label}/a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (64, 48))
        for frame in range(16):
            writer.write(np.full((48, 64, 3), 10 * frame, np.uint8))
        writer.release()
    clips, labels = batch("video", "training", tmp_path, 4, 2)
    assert clips.shape == (4, 3, 4, 224, 224) and sorted(labels.ravel().tolist()) == [0, 0, 1, 1]
    assert (clips.mean((1, 3, 4)).diff() > 0).all()

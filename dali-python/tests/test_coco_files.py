"""COCO annotations as tools write them."""

import json

import numpy as np
import pytest
from PIL import Image
from support import graph

from dali_rs import DaliError, eager, fn

IMAGE = {"id": 1, "file_name": "train/a.jpg", "width": 64, "height": 48}
OBJECT = {"image_id": 1, "category_id": 3, "bbox": [40, 8, 16, 8]}


@pytest.fixture
def read(tmp_path):
    """The image as it decodes, and the reader's other outputs."""

    def read(image=(), objects=((),), category=3, orientation=1, kind="JPEG", root="", **arguments):
        pixels, exif = np.zeros((48, 64, 3), np.uint8), Image.Exif()
        pixels[8:16, 40:56], exif[274] = 255, orientation
        (tmp_path / "train").mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "train/a.jpg", kind, exif=exif)
        lists = {"images": [IMAGE | dict(image)], "annotations": [OBJECT | dict(it) for it in objects]}
        lists = {name: [{k: v for k, v in it.items() if v is not ...} for it in rows] for name, rows in lists.items()}
        (tmp_path / "a.json").write_text(json.dumps(lists | {"categories": [{"id": category, "name": 'a "NaN"'}]}))

        def define():
            file, *rest = fn.readers.coco(file_root=tmp_path / root, annotations_file=tmp_path / "a.json", **arguments)
            return fn.decoders.image(file), *rest

        return [np.array(batch.at(0)) for batch in graph(define).run()]

    return read


LVIS = {"file_name": ..., "coco_url": "http://images.invalid/train/a.jpg"}
RUNS = [40 * 48 + 8] + [8, 40] * 15 + [8, 32 + 8 * 48]


@pytest.mark.parametrize(
    "form",
    [
        {"image": {"id": "x_1"}, "objects": [{"image_id": "x_1", "category_id": "cat"}], "category": "cat"},
        {"image": {"id": "1"}, "objects": [{"image_id": 1.0, "category_id": 3.0, "iscrowd": "0"}]},
        {"objects": [{"area": float("nan"), "score": -float("inf"), "bbox": ["40", 8, 16.0, 8]}]},
        {"objects": [{"bbox": ..., "segmentation": [[40, 8, 56, 8, 44, 16]]}]},
        {"objects": [{"bbox": [], "segmentation": {"size": [48, 64], "counts": RUNS}}]},
        {"objects": [{"bbox": None, "segmentation": [], "keypoints": [40, 16, 2, 0, 0, 0, 56, 8, 1]}]},
        {"image": {"width": ..., "height": None}},
        {"image": LVIS},
        {"image": LVIS, "root": "train"},
        {"orientation": 6},
    ],
)
def test_each_form_gives_the_box_on_its_object(read, form):
    image, boxes, labels = read(ratio=True, ltrb=True, **form)
    np.testing.assert_allclose(boxes * [64, 48, 64, 48], [[40, 8, 56, 16]], atol=1e-4)
    assert labels.tolist() == [1] and image[8:16, 40:56].min() > 200


def test_what_is_unclear_is_told(read, capfd):
    with pytest.warns(match="left out: 2"):
        assert read(objects=[{"bbox": []}, {"bbox": ..., "category_id": ..., "caption": "a"}])[1].shape == (0, 4)
    assert read({"width": 48, "height": 64}, orientation=6)[0].shape == (64, 48, 3)
    assert "orientation" not in capfd.readouterr().err
    read(orientation=3)
    assert "`adjust_orientation`" in capfd.readouterr().err
    for form, cause in [
        ({"orientation": 6, "kind": "PNG"}, "its orientation turns it"),
        ({"image": {"id": "x"}, "image_ids": True}, '"x", does not fit int32'),
        ({"objects": [{"bbox": [1, 2, 3]}]}, "`bbox` has 3 values"),
        ({"image": {"file_name": ...}}, "no `file_name`"),
    ]:
        with pytest.raises(DaliError, match=cause):
            read(**form)


def test_a_crop_clips_a_box_a_pixel_over_and_takes_none():
    def crop(boxes):
        return np.asarray(
            eager.rng_state(0, arrays=True).random_bbox_crop(np.array(boxes, np.float32), bbox_layout="xyXY")[2]
        )

    assert crop([[-1 / 48, 0.25, 65 / 64, 0.75]]).tolist() == [[0, 0.25, 1, 0.75]]
    assert crop([]).shape == (0, 4)

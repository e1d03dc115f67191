"""The operators of Albumentations' and timm's recipes, beside OpenCV, NumPy and timm."""

import itertools
import json
import random
import wave

import cv2
import numpy as np
import pytest
from pictures import picture
from scipy.ndimage import gaussian_filter
from scipy.stats import ks_2samp
from support import ROOT, graph
from timm.data.auto_augment import rand_augment_transform

import dali_rs as dali
from dali_rs import eager, fn

IMAGE = np.asarray(picture())
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
    "reflect_101": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}


def seeded(seed=1):
    return eager.rng_state(seed, arrays=True)


def assert_near(got, want, most=1, mean=0.1):
    difference = np.abs(got.astype(float) - want.reshape(got.shape))
    assert difference.max() <= most and difference.mean() <= mean


def places(height=61, width=84):
    """Each pixel's `x` and `y`."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


@pytest.mark.parametrize("border", BORDERS)
def test_borders_of_pads_warps_and_maps(border):
    flag, generator = BORDERS[border], np.random.default_rng(0)
    for height, width, top, left in [(1, 1, 3, 2), (2, 5, 7, 11), (61, 84, 4, 9)]:
        image, window = (
            IMAGE[:height, :width].copy(),
            {"start": [-top, -left], "shape": [height + 2 * top, 3 * width + left]},
        )
        got = eager.slice(image, axis_names="HW", out_of_bounds_policy="pad", border_mode=border, **window)
        assert np.array_equal(got, cv2.copyMakeBorder(image, top, top, left, 2 * width, flag))
        got = eager.pad(image, axes=[0, 1], shape=[70, 90], border_mode=border)
        assert np.array_equal(got, cv2.copyMakeBorder(image, 0, 70 - height, 0, 90 - width, flag))
    maps = (generator.integers(-200 * 32, 300 * 32, (2, 20, 30)) / 32).astype(np.float32)
    turn = cv2.getRotationMatrix2D((41.5, 30), 33, 1)
    for image in IMAGE, IMAGE.astype(np.float32):
        want = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=flag)
        assert_near(eager.remap(image, *maps, pixel_origin="center", border_mode=border), want)
        want = cv2.warpAffine(image, turn, (84, 61), borderMode=flag)
        assert_near(eager.rotate(image, angle=33, keep_size=True, border_mode=border), want, 4, 0.2)
        assert_near(seeded().joint_transform(image, angle=33, border_mode=border), want, 4, 0.2)


def test_a_border_cannot_repeat_nothing_or_without_end():
    with pytest.raises(dali.DaliError, match="empty"):
        eager.pad(IMAGE[:0].copy(), axes=[0], shape=[4], border_mode="reflect")
    with pytest.raises(dali.DaliError, match="copies"):
        eager.pad(IMAGE[:2, :2].copy(), axes=[0, 1], shape=[9000, 9000], border_mode="wrap")


@pytest.mark.parametrize(
    ("size", "tiles", "limit"),
    [((64, 96), (8, 8), 2), ((61, 84), (3, 7), 4), ((5, 9), (8, 2), 0), ((64, 90), (4, 4), 40)],
)
def test_clahe(size, tiles, limit):
    image, theirs = np.asarray(picture(*size)), cv2.createCLAHE(limit, tiles)
    arguments = {"clip_limit": limit, "tiles_x": tiles[0], "tiles_y": tiles[1]}
    assert_near(
        eager.clahe(image, luma_only=False, **arguments),
        np.dstack([theirs.apply(it) for it in cv2.split(image)]),
        1,
        0.01,
    )
    lightness, *colours = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2LAB))
    want = cv2.cvtColor(cv2.merge([theirs.apply(lightness), *colours]), cv2.COLOR_LAB2RGB)
    # The lightness is OpenCV's. Its way back to RGB is in fixed point, and it rounds ties in colour upwards.
    assert_near(eager.clahe(image, **arguments), want, 4, 0.1)


def test_true_hsv_and_gamma():
    colours = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
    colours[0], colours[1, :, 1] = colours[0, :, :1], colours[1, :, 0]
    hue, saturation, value = cv2.split(cv2.cvtColor(colours / np.float32(255), cv2.COLOR_RGB2HSV))
    shifted = [
        (hue - 100) % 360,
        ((1.2 * saturation + 0.1) * (saturation > 0)).clip(0, 1),
        (0.9 * value + 0.15).clip(0, 1),
    ]
    want = cv2.cvtColor(cv2.merge(shifted), cv2.COLOR_HSV2RGB)
    arguments = {"hue": -100, "saturation": 1.2, "saturation_shift": 0.1, "value": 0.9, "value_shift": 0.15}
    assert_near(eager.hsv_shift(colours, **arguments), 255 * want, 0.51, 0.3)
    assert_near(eager.hsv_shift(colours / np.float32(255), **arguments), want, 1e-4)
    assert np.array_equal(eager.hsv_shift(colours), colours)
    assert_near(eager.adjust_gamma(colours, gamma=0.7), 255 * (colours / 255) ** 0.7, 1, 0.4)


def test_box_and_motion_blur():
    for window in (3, 7), (1, 5), (71, 9):
        assert_near(eager.box_blur(IMAGE, window_size=window), cv2.blur(IMAGE, window[::-1]))
    spike = np.zeros((21, 21), np.float32)
    spike[10, 10], reaches = 1, set()
    for seed, angle in enumerate(range(0, 180, 7)):
        arguments = {"window_size": [5, 13], "angle": angle}
        weights = seeded(seed).motion_blur(spike, **arguments)
        rows, columns = np.array(weights.nonzero()) - 10
        assert np.abs(columns * np.sin(np.radians(angle)) + rows * np.cos(np.radians(angle))).max() < 0.71
        assert weights.sum() == pytest.approx(1) and len(set(weights[weights > 0])) == 1
        assert_near(seeded(seed).motion_blur(IMAGE, **arguments), cv2.filter2D(IMAGE, -1, weights))
        reaches.add(np.hypot(rows, columns).max())
    # A line's end is rounded to a pixel.
    assert {2, 4, 6} <= set(map(round, reaches)) and 2 - 0.71 < min(reaches) and max(reaches) < 6 + 0.71


def test_distortions_read_where_their_fields_say():
    want = cv2.initUndistortRectifyMap(
        *[np.array(it) for it in ([[84, 0, 42], [0, 61, 30.5], [0, 0, 1]], [-0.3, -0.3, 0, 0.0])],
        None,
        np.array([[84, 0, 42], [0, 61, 30.5], [0, 0, 1]]),
        (84, 61),
        cv2.CV_32FC1,
    )
    assert_near(seeded().optical_distortion(places(), k=-0.3), np.dstack(want), 1e-3)
    for name in ("optical_distortion", "grid_distortion", "elastic_distortion"):
        field, got = (getattr(seeded(), name)(it, border_mode="replicate") for it in (places(), IMAGE))
        assert_near(got, cv2.remap(IMAGE, field, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), 3, 0.2)
        assert np.abs(field - places()).max() > 0.05

    steps = np.diff(seeded().grid_distortion(places(9, 400), num_steps=4, limit=0.5)[4, 3:-3, 0])
    cells = [steps[start : start + 90] for start in (0, 100, 200, 300)]
    assert all(np.ptp(it) < 1e-3 for it in cells) and 1.05 < steps.max() / steps.min() < 3
    assert steps.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("sigma", [2, 5, 12])
def test_an_elastic_field_is_blurred_noise(sigma):
    def traits(shifts):
        inner = shifts[40:-40, 40:-40]
        return [inner.std(), *((np.roll(inner, sigma, axis) - inner).std() for axis in (0, 1))]

    size = (700, 900)
    got = seeded().elastic_distortion(places(*size), alpha=10 * sigma, sigma=sigma) - places(*size)
    want = 10 * sigma * gaussian_filter(np.random.default_rng(0).uniform(-1, 1, (*size, 2)), [sigma, sigma, 0])
    assert traits(got) == pytest.approx(traits(want), rel=0.1)
    assert abs(np.corrcoef(got[40:-40, 40:-40].reshape(-1, 2).T)[0, 1]) < 0.15


def test_holes_and_channels():
    white, state, counts, orders = np.full((40, 60, 3), 255, np.uint8), seeded(), set(), set()
    for _ in range(100):
        holed = state.coarse_dropout(white, num_holes=[1, 3], hole_height=[2, 4], hole_width=0.1, fill_value=[1, 2, 3])
        count, _, boxes, _ = cv2.connectedComponentsWithStats((holed == [1, 2, 3]).all(2).astype(np.uint8))
        assert boxes[1:, 2].min() >= 6 and boxes[1:, 3].min() >= 2 and boxes[1:, 4].sum() <= 3 * 24
        counts.add(count - 1)
        orders.add(tuple(state.channel_shuffle(holed).min((0, 1))))
    assert counts == {1, 2, 3} and orders == set(itertools.permutations([1, 2, 3]))
    for image in IMAGE, IMAGE.astype(np.int16):
        assert np.array_equal(eager.channel_shuffle(image, order=[2, 0, 1]), image[..., [2, 0, 1]])


def bounds(mask):
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return [left, top, left + width, top + height]


JOINT = {"targets": ["image", "instance_masks", "boxes", "keypoints"], "box_format": "ltrb", "coordinates": "pixels"}


@pytest.mark.parametrize(
    "steps",
    [
        {"quarter_turns": [0, 1, 2, 3]},
        {"crop": [70, 50]},
        {"perspective": 0.5, "horizontal_flip": 0.5},
        {"elastic_alpha": 80, "elastic_sigma": 8},
        {"quarter_turns": [1, 3], "perspective": 0.3, "crop": 56, "elastic_alpha": 30, "size": 80},
    ],
    ids=str,
)
def test_targets_stay_together(steps):
    masks, box, state, seen = np.zeros((1, 61, 84), np.uint8), np.float32([[25, 20, 60, 45]]), seeded(), set()
    masks[0, 20:45, 25:60] = 1
    for _ in range(20):
        source, moved, boxes, point = state.joint_transform(
            places(), masks, box, np.float32([40.5, 30.5]), **JOINT, **steps
        )
        assert_near(boxes[0], np.array(bounds(moved[0])), 2.5, 1.2)
        assert_near(cv2.getRectSubPix(source[..., 0].copy(), (1, 1), (point - 0.5).tolist()), np.array(40), 0.3, 0.3)
        seen.add(str(boxes))
    assert len(seen) > 3


def test_turns_crops_and_matrices_are_exact():
    for turns in range(-1, 4):
        assert np.array_equal(seeded().joint_transform(IMAGE, quarter_turns=turns), np.rot90(IMAGE, turns))
    corners = {tuple(seeded(seed).joint_transform(places(), crop=[59, 83])[0, 0]) for seed in range(60)}
    assert corners == set(itertools.product([0, 1], [0, 1, 2]))
    tilted, matrix = seeded().joint_transform(IMAGE, perspective=0.4, save_matrix=True)
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    assert_near(tilted, cv2.warpPerspective(IMAGE, np.linalg.inv(half) @ matrix @ half, (84, 61)), 5, 0.2)
    assert_near(eager.joint_transform(IMAGE, matrix=matrix.ravel().tolist()), tilted)
    with pytest.raises(dali.DaliError, match="infinity"):
        eager.joint_transform(IMAGE, matrix=[1, 0, 0, 0, 1, 0, -0.1, 0, 1])


def test_a_mosaic_keeps_each_object_under_its_box():
    inputs, state = [], seeded()
    for label, (height, width) in enumerate([(30, 40), (50, 20), (25, 25), (60, 70)], 1):
        image = np.zeros((height, width, 1), np.uint8)
        image[5:-4, 3:-6] = label
        inputs += [image, np.float32([[3, 5, width - 6, height - 4]]), np.int32([label])]
    for _ in range(20):
        arguments = JOINT | {
            "targets": ["image", "boxes", "labels"],
            "size": [64, 80],
            "center": [0, 1],
            "fill_value": 9,
        }
        image, boxes, labels = state.mosaic(*inputs, **arguments)
        assert labels.tolist() == sorted({*image.ravel().tolist()} - {0, 9})
        assert boxes.tolist() == [bounds(image == label) for label in labels]
    with pytest.raises(dali.DaliError, match="input 3"):
        state.mosaic(IMAGE, IMAGE, IMAGE, IMAGE[..., :1].copy(), size=9)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("rand-m9-mstd0.5-inc1", {"magnitude": 9, "magnitude_std": 0.5, "increasing": True}),
        ("rand-m4-n1-p1", {"magnitude": 4, "num_ops": 1, "probability": 1}),
        (
            "rand-m14-mmax15-mstd101-inc1-n3",
            {"magnitude": 14, "magnitude_max": 15, "magnitude_std": 101, "increasing": True, "num_ops": 3},
        ),
    ],
)
def test_timm_s_rand_augment(text, arguments):
    def traits(images, seed):
        found = np.array([[it.mean(), it.std(), it[:9].mean(), np.abs(it - IMAGE.astype(int)).mean()] for it in images])
        return (found + np.random.default_rng(seed).normal(0, 1, found.shape)).T

    random.seed(0), np.random.seed(0)
    theirs, state, image = (
        rand_augment_transform(text, {"interpolation": 2, "img_mean": (128,) * 3}),
        seeded(),
        picture(),
    )
    want = traits((np.asarray(theirs(image)) for _ in range(2000)), 0)
    got = traits(
        (state.timm_rand_augment(IMAGE, interp_type="linear", fill_value=128, **arguments) for _ in range(2000)), 1
    )
    assert min(ks_2samp(*pair).pvalue for pair in zip(got, want, strict=True)) > 1e-4


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_mixing_with_a_probability_and_smoothing(name):
    images, labels = (
        [np.full(shape, it, dtype) for it in range(2)] for shape, dtype in [((30, 30, 1), "float32"), ((), "int32")]
    )
    state, shares = eager.rng_state(1), []
    for _ in range(300):
        mixed, soft = getattr(state, name)(images, labels, num_classes=4, alpha=9, probability=0.3, label_smoothing=0.2)
        shares.append(share := mixed.at(0).mean())
        assert soft.at(0) == pytest.approx([0.05 + 0.8 * (1 - share), 0.05 + 0.8 * share, 0.05, 0.05], abs=1e-5)
    assert np.mean(np.array(shares) > 0) == pytest.approx(0.3, abs=0.08)


def test_coco_s_keypoints_instances_and_names(tmp_path):
    picture(8, 10).save(tmp_path / "a.png")
    common = {"image_id": 1, "bbox": [1, 1, 4, 4]}
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 10, "height": 8}],
        "categories": [{"id": 4, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            common | {"category_id": 2, "segmentation": [[1, 1, 5, 1, 5, 5, 1, 5]], "keypoints": [5, 2, 2, 0, 0, 0]},
            common | {"category_id": 4, "segmentation": {"size": [8, 10], "counts": [16, 8, 56]}},
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(content))

    def pipeline(**arguments):
        return graph(lambda: fn.readers.coco(file_root=tmp_path, annotations_file=tmp_path / "a.json", **arguments))

    reader = pipeline(instance_masks=True, keypoints=True, ratio=True, image_ids=True)
    *_, labels, masks, points, ids = (it.at(0) for it in reader.run())
    assert [bounds(it) + [it.sum()] for it in masks] == [[1, 1, 5, 5, 16], [2, 0, 3, 8, 8]] and ids == 1
    assert points.tolist() == [[[0.5, 0.25, 2], [0, 0, 0]], [[0, 0, 0], [0, 0, 0]]]
    assert [reader.class_names()[it] for it in labels] == ["dog", "cat"]
    assert pipeline(avoid_class_remapping=True).class_names() == ["", "", "dog", "", "cat"]
    content["annotations"][0]["keypoints"].pop()
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(dali.DaliError, match="triples"):
        pipeline(keypoints=True).run()


@pytest.mark.parametrize("name", ["sweep.mp3", "sweep.ogg", "tones.flac", "headerless.mp3", "noise.wav"])
def test_a_part_of_a_sound_is_that_part_of_the_whole(name, tmp_path):
    with wave.open(str(tmp_path / "noise.wav"), "wb") as sound:
        sound.setparams((2, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.random.default_rng(0).bytes(4 * 9000))
    file = ((tmp_path if name == "noise.wav" else ROOT / "dali-ops/tests/ops/audio/files") / name).read_bytes()
    whole = eager.decoders.audio(file)[0]
    for start in [0, 1, len(whole) - 1, len(whole), *np.random.default_rng(1).integers(len(whole), size=20)]:
        assert np.array_equal(eager.decoders.audio(file, offset=start / 8000)[0], whole[start:])
        assert np.array_equal(eager.decoders.audio(file, offset=start / 8000, duration=0.1)[0], whole[start:][:800])
    assert np.array_equal(eager.decoders.audio(file, position=1, duration=0.1)[0], whole[-800:])
    assert np.array_equal(eager.decoders.audio(file, position=0.5, duration=99)[0], whole)
    with pytest.raises(dali.DaliError, match="past the sound's end"):
        eager.decoders.audio(file, offset=7)


@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_of_similar_length(tmp_path, shuffle):
    sizes = np.random.default_rng(0).permutation(403) + 1
    for number, size in enumerate(sizes):
        (tmp_path / f"{number:03}.wav").write_bytes(bytes(int(size)))

    def reader(**settings):
        sampling = {"random_shuffle": shuffle, "group_by_length": 4, "num_shards": 2, "shard_id": settings.pop("shard")}
        return graph(lambda: fn.readers.file(file_root=tmp_path, **sampling)[0], 4, **settings)

    def epoch(pipeline):
        return [[shape[0] for shape in files.shape()] for (files,) in pipeline]

    shards = [reader(shard=0), reader(shard=1)]
    first, second = (epoch(shards[0]) + epoch(shards[1]) for _ in range(2))
    assert sorted(itertools.chain(*first)) == sorted(itertools.chain(*second)) == sorted(sizes)
    assert (first != second) == shuffle and np.median([np.ptp(it) for it in first]) < 10
    assert (abs(np.corrcoef(range(50), [it[0] for it in first[:50]])[0, 1]) < 0.5) == shuffle
    shards[0].run()
    assert epoch(reader(shard=0, checkpoint=shards[0].checkpoint())) == epoch(shards[0])
    with pytest.raises(dali.DaliError, match="needs `lengths`"):
        graph(lambda: fn.readers.dataset([1, 2], group_by_length=2)).build()
    listed = graph(lambda: fn.readers.dataset([0, 1, 2, 3], group_by_length=2, lengths=[5, 1, 9, 2]), 4)
    assert listed.run()[0].as_array().tolist() == [2, 0, 3, 1]

"""`dali_rs.transforms` beside torchvision's, at once and in a graph."""

import inspect
import pickle

import numpy as np
import pytest
import torch
from pictures import picture
from PIL import Image
from scipy.stats import ks_2samp
from support import graph
from torchvision import tv_tensors
from torchvision.transforms import v2

import dali_rs as dali
from dali_rs import fn
from dali_rs import transforms as ours

BILINEAR, BICUBIC, NEAREST, EXACT = (
    v2.InterpolationMode(it) for it in ("bilinear", "bicubic", "nearest", "nearest-exact")
)
SIZES = [(61, 84), (90, 47)]

#: None of these draws anything at random.
GEOMETRY = [
    ("Resize", 40),
    ("Resize", 100, BICUBIC),
    ("Resize", (33, 70), NEAREST),
    ("Resize", (33, 70), EXACT),
    ("Resize", 50, BILINEAR, 60),
    ("Resize", None, BILINEAR, 50),
    ("Resize", [30], BILINEAR, None, False),
    ("Resize", 30, BICUBIC, None, False),
    ("CenterCrop", 40),
    ("CenterCrop", (42, 42)),
    ("CenterCrop", (64, 90)),
    ("Pad", 3, (9, 9, 9)),
    ("Pad", [3, 7], 0, "reflect"),
    ("Pad", [1, 2, 30, 4], 0, "edge"),
    ("Pad", [5, -2, -3, 4], 0, "symmetric"),
    ("RandomHorizontalFlip", 1),
    ("RandomVerticalFlip", 1),
    ("RandomResizedCrop", 32, (0.99, 1), (3, 3)),
    ("RandomRotation", (20, 20), BILINEAR),
    ("RandomRotation", (-33, -33), NEAREST, False, (10, 20), 7),
    ("RandomRotation", (100, 100), BILINEAR, True),
    ("RandomRotation", (90, 90), NEAREST, True),
    ("RandomAffine", (15, 15), None, (1.2, 1.2), (10, 10, -5, -5), BILINEAR, 1),
    ("RandomShortestSize", 50, 80),
    ("ScaleJitter", (70, 50), (0.91, 0.91)),
    ("RandomResize", 44, 45),
]
COLOURS = [
    ("ColorJitter", (1.3, 1.3)),
    ("ColorJitter", 0, (0.55, 0.55)),
    ("ColorJitter", 0, 0, (1.7, 1.7)),
    ("ColorJitter", 0, 0, 0, (-0.2, -0.2)),
    ("Grayscale",),
    ("Grayscale", 3),
    ("RandomGrayscale", 1),
    ("RGB",),
    ("RandomInvert", 1),
    ("RandomAutocontrast", 1),
    ("RandomEqualize", 1),
    ("RandomPosterize", 3, 1),
    ("RandomSolarize", 0.4, 1),
    ("RandomAdjustSharpness", 1.6, 1),
    ("RandomAdjustSharpness", 0.3, 1),
    ("GaussianBlur", (3, 7), (1.2, 1.2)),
]


def both(name, *arguments):
    return getattr(ours, name)(*arguments), getattr(v2, name)(*arguments)


def levels(image):
    """Channels first, from 0 to 255."""
    tensor = v2.functional.pil_to_tensor(image) if isinstance(image, Image.Image) else torch.as_tensor(image)
    return tensor.double() * (255 if tensor.is_floating_point() else 1)


def distance(got, *wants):
    assert all(levels(got).shape == levels(want).shape for want in wants)
    return min((levels(got) - levels(want)).abs().mean().item() for want in wants)


def source(*arrays, layout=""):
    arrays = [np.asarray(it) for it in arrays]
    return fn.external_source(arrays, batch=False, cycle="quiet", layout=layout, dtype=arrays[0].dtype)


def in_graph(transform, image, count=1):
    return [np.array(it) for it in graph(lambda: transform(source(image, layout="HWC")), count).run()[0]]


@pytest.mark.parametrize("case", GEOMETRY + COLOURS, ids=str)
def test_pixels_are_torchvision_s(case):
    own, theirs = both(*case)
    for image in [picture(*SIZES[0]), picture(*SIZES[1], 1), picture().convert("L")]:
        if case[0] == "Pad" and image.mode == "L" and case[2]:
            continue
        tensor = v2.functional.pil_to_tensor(image).contiguous()
        if case[0] == "Resize" and NEAREST in case:
            wants = [theirs(image)]
        else:
            wants = [theirs(tensor)] * (case[-1] is not False) + [theirs(image)] * (
                case[-1] is False or case[0] != "Pad"
            )
        assert isinstance(own(image), Image.Image) and distance(own(image), *wants) < 0.4
        assert type(own(tensor)) is torch.Tensor and distance(own(tensor), theirs(tensor)) < 0.5
        assert np.array_equal(own(np.asarray(image)).squeeze(), own(image))
        if image.mode == "RGB":
            assert distance(in_graph(own, image)[0].transpose(2, 0, 1), own(image)) < 0.1
        clip = tv_tensors.Video(torch.stack([tensor, tensor.flip(-1)]) / 255)
        assert type(own(clip)) is tv_tensors.Video
        # torchvision leaves the channels of a video as they are.
        assert case[0] == "RGB" or "Grayscale" in case[0] or distance(own(clip), theirs(clip)) < 0.2


def annotated(height, width):
    mask = (torch.arange(height)[:, None] // 9 + torch.arange(width) // 13) % 5
    boxes = torch.tensor([[3.0, 4, 20, 30], [20, 25, 26, 35], [0, 0, 2, 2]])
    return v2.functional.to_image(picture(height, width)), {
        "masks": tv_tensors.Mask(torch.stack([mask, mask.flip(0), mask * 2]).byte()),
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYWH", canvas_size=(height, width)),
        "points": tv_tensors.KeyPoints([[[5.0, 7]], [[30, 41.5]], [[11, 3]]], canvas_size=(height, width)),
        "labels": torch.tensor([7, 8, 9]),
    }


def annotated_in_graph(transform, image, target, count=1):
    with dali.Pipeline(count, 1, None) as pipeline:
        nodes = {
            "masks": ours.Mask(source(target["masks"]), layout="FHW"),
            "boxes": ours.BoundingBoxes(source(target["boxes"]), format="XYWH"),
            "points": ours.KeyPoints(source(target["points"])),
            "labels": source(target["labels"]),
        }
        pipeline.set_outputs(*transform(source(image.permute(1, 2, 0), layout="HWC"), nodes))
    images, targets = pipeline.run()
    return [(images.at(at), {key: torch.tensor(it.at(at)) for key, it in targets.items()}) for at in range(count)]


@pytest.mark.parametrize("case", GEOMETRY, ids=str)
def test_targets_move_as_in_torchvision(case):
    for size in SIZES:
        (own, theirs), (image, target) = both(*case), annotated(*size)
        if case[0] == "Pad":
            own, theirs = both(*case[:2], 1, "constant")
        own = ours.Compose([own, ours.SanitizeBoundingBoxes(3), ours.ConvertBoundingBoxFormat("CXCYWH")])
        theirs = v2.Compose([theirs, v2.SanitizeBoundingBoxes(3), v2.ConvertBoundingBoxFormat("CXCYWH")])
        at_once, want = own(image, target)[1], theirs(image, target)[1]
        assert {key: type(it) for key, it in at_once.items()} == {key: type(it) for key, it in want.items()}
        assert at_once["boxes"].canvas_size == want["masks"].shape[1:]
        for got in at_once, annotated_in_graph(own, image, target)[0][1]:
            assert got["labels"].tolist() == want["labels"].tolist()
            assert got["masks"].shape == want["masks"].shape
            assert (got["masks"] != want["masks"]).sum() <= 0.003 * got["masks"].numel()
            # In a frame that has grown, torchvision rounds the place of boxes otherwise than that of pixels.
            slack = 1 if case[-1] is True or case == ("CenterCrop", (64, 90)) else 1e-3
            torch.testing.assert_close(got["boxes"].data, want["boxes"].data, atol=slack, rtol=0)
            torch.testing.assert_close(got["points"].data, want["points"].data, atol=slack, rtol=0)


def test_given_fields_and_corners_move_all_alike():
    image, target = annotated(61, 84)
    field = v2.ElasticTransform(90).make_params([image])["displacement"]
    corners = [[0, 0], [83, 0], [83, 60], [0, 60]], [[5, 9], [70, 2], [80, 50], [12, 55]]
    for name, arguments, slack in [("elastic", [field], 1.5), ("perspective", corners, 0.01)]:
        own, theirs = (getattr(module.functional, name) for module in (ours, v2))
        assert distance(own(image, *arguments, fill=[9, 9, 9]), theirs(image, *arguments, fill=[9, 9, 9])) < 0.1
        assert (own(target["masks"], *arguments) != theirs(target["masks"], *arguments)).float().mean() < 0.003
        for key in ("boxes", "points"):
            got, want = own(target[key], *arguments), theirs(target[key], *arguments)
            torch.testing.assert_close(got.data, want.data, atol=slack, rtol=0)


RANDOM = [
    ("RandomResizedCrop", 24),
    ("RandomResizedCrop", 24, (0.7, 1)),
    ("RandomCrop", 30),
    ("RandomCrop", (44, 40), 4, True, 0, "reflect"),
    ("RandomHorizontalFlip", 0.3),
    ("RandomVerticalFlip",),
    ("RandomRotation", 40, NEAREST, True),
    ("RandomAffine", 20, (0.2, 0.1), (0.6, 1.2), 15),
    ("RandomPerspective", 0.7, 0.8),
    ("ElasticTransform", 80, 3),
    ("RandomZoomOut",),
    ("ScaleJitter", (40, 40), (0.5, 2)),
    ("RandomShortestSize", [20, 30, 45], 60),
    ("ColorJitter", 0.4, 0.4, 0.4, 0.1),
    ("RandomPhotometricDistort",),
    ("RandomChannelPermutation",),
    ("RandomGrayscale", 0.4),
    ("GaussianBlur", 7),
    ("GaussianNoise", 0, 0.3),
    ("JPEG", (10, 60)),
    ("RandomErasing",),
    ("AutoAugment",),
    ("RandAugment",),
    ("TrivialAugmentWide",),
    ("AugMix",),
]


def traits(images):
    """A few numbers for each image, coarse enough that rounding does not move them."""

    def of_one(image):
        top, left = image[:, : image.shape[1] // 3], image[:, :, : image.shape[2] // 3]
        edges = (image[:, :, 1:] - image[:, :, :-1]).abs().mean()
        return [*image.shape[1:], image[0].mean(), image[2].mean(), image.std(), top.mean(), left.mean(), edges]

    found = np.array([of_one(levels(image)) for image in images])
    return found + np.random.default_rng(len(found)).normal(0, 0.4, found.shape)


@pytest.mark.parametrize("case", RANDOM, ids=str)
def test_draws_have_torchvision_s_distributions(case):
    torch.manual_seed(0)
    (own, theirs), image = both(*case), picture(32, 48)
    tensor = v2.functional.to_image(image)
    want = traits(theirs(tensor) for _ in range(300))
    at_once = traits(own(tensor) for _ in range(301))
    for got in at_once, traits(in_graph(ours.Compose([ours.ToImage(), own]), image, 302)):
        assert min(ks_2samp(*pair).pvalue for pair in zip(got.T, want.T, strict=True)) > 1e-4


@pytest.mark.parametrize("case", [("RandomIoUCrop",), *RANDOM[:13]], ids=str)
def test_boxes_follow_their_masks_under_random_transforms(case):
    image, target = annotated(61, 84)
    target["masks"][:] = 0
    for mask, (left, top, width, height) in zip(target["masks"], target["boxes"].int(), strict=True):
        mask[top : top + height, left : left + width] = 1
    arguments = case[:4] if case[0] == "RandomCrop" else ("ElasticTransform", 40, 6) if case[0][0] == "E" else case
    steps = ours.Compose([both(*arguments)[0], ours.ConvertBoundingBoxFormat("XYXY"), ours.SanitizeBoundingBoxes(4)])
    torch.manual_seed(1)
    found = [it for _, it in [steps(image, target) for _ in range(20)] + annotated_in_graph(steps, image, target, 20)]
    assert len({str(it["boxes"].tolist()) for it in found}) > 1
    for moved in found:
        assert len(moved["masks"]) == len(moved["boxes"]) == len(moved["labels"])
        for mask, (left, top, right, bottom) in zip(moved["masks"], moved["boxes"].tolist(), strict=True):
            rows, columns = mask.nonzero().T + 0.5
            assert ((left - 2.5 < columns) & (columns < right + 2.5) & (top - 2.5 < rows) & (rows < bottom + 2.5)).all()
            assert len(rows) > 0.25 * (right - left) * (bottom - top) or case[0] in ("RandomRotation", "RandomAffine")


def test_types_and_scales():
    image = picture()
    recipes = [
        lambda T: [T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.1]), T.Normalize([1], [2])],
        lambda T: [T.RandomHorizontalFlip(1), T.PILToTensor(), T.ConvertImageDtype(torch.float16)],
        lambda T: [T.ToImage(), T.ToDtype(torch.float32), T.RandomHorizontalFlip(1), T.CenterCrop(9), T.ToPureTensor()],
        lambda T: [T.ToImage(), T.ToDtype(torch.float64, True), T.ToDtype(torch.uint8, True)],
        lambda T: [T.ToImage(), T.ToDtype(torch.int16, True)],
        lambda T: [T.ToTensor(), T.ToPILImage(), T.Grayscale(), T.ToTensor()],
        lambda T: [T.ToTensor(), T.CenterCrop(2), T.LinearTransformation(torch.eye(12).flip(0), torch.ones(12))],
        lambda T: [T.Identity(), T.Lambda(lambda it: it.rotate(180)), T.ToImage()],
    ]
    for recipe in recipes:
        own, want = ours.Compose(recipe(ours)), v2.Compose(recipe(v2))(image)
        assert type(own(image)) is type(want)
        for got in own(image), torch.tensor(in_graph(own, image)[0]):
            torch.testing.assert_close(got.data, want.data, atol=0.004 * want.is_floating_point(), rtol=0)


def test_palettes_crops_and_frames():
    indexed = picture().quantize(5)
    got, want = (T.Compose([T.Resize(30), T.Pad(2, 3), T.RandomHorizontalFlip(1)])(indexed) for T in (ours, v2))
    assert (got.mode, got.getpalette()[:15], got.tobytes()) == ("P", want.getpalette()[:15], want.tobytes())
    for got, want in zip(ours.TenCrop(20)(picture()), v2.TenCrop(20)(picture()), strict=True):
        assert got.tobytes() == want.tobytes()
    clip = tv_tensors.Video(torch.rand(10, 3, 4, 5))
    assert ours.UniformTemporalSubsample(4)(clip).equal(v2.UniformTemporalSubsample(4)(clip))
    points = tv_tensors.KeyPoints([[1.0, 2], [-3, 4], [5, 70]], canvas_size=(9, 9))
    for name in ("ClampKeyPoints", "SanitizeKeyPoints"):
        assert getattr(ours, name)()(points).equal(getattr(v2, name)()(points))


def test_containers_choose_as_often_as_they_should():
    def outcomes(transform, count=600):
        black = np.zeros((2, 2, 3), np.uint8)
        for images in [transform(black) for _ in range(count)], in_graph(transform, black, count):
            values, counts = np.unique([it[0, 0, 0] for it in images], return_counts=True)
            yield dict(zip(values.tolist(), counts / count, strict=True))

    torch.manual_seed(0)
    invert, halve, clear = ours.RandomInvert(1), ours.ColorJitter((0.5, 0.5)), ours.RandomPosterize(2, 1)
    for transform, want in [
        (ours.RandomApply([invert, halve], 0.2), {0: 0.8, 127: 0.2}),
        (ours.RandomChoice([invert, halve], [3, 1]), {0: 0.25, 255: 0.75}),
        (ours.RandomOrder([invert, halve, clear]), {64: 1 / 6, 96: 1 / 6, 127: 1 / 6, 192: 1 / 6, 255: 1 / 3}),
    ]:
        for found in outcomes(transform):
            assert found == pytest.approx(want, abs=0.07)


def test_mixing_takes_batches_and_nodes():
    images, labels = torch.arange(4.0).reshape(4, 1, 1, 1).expand(4, 3, 8, 8), torch.arange(4)
    mix = ours.RandomChoice([ours.CutMix(num_classes=4), ours.MixUp(num_classes=4)])
    with dali.Pipeline(4, 1, None) as pipeline:
        pipeline.set_outputs(*mix(source(*images, layout="CHW"), source(*labels)))
    for _ in range(6):
        for mixed, soft in mix(images, labels), mix([images, labels]), map(torch.from_dlpack, pipeline.run()):
            torch.testing.assert_close(mixed.mean((1, 2, 3)), soft @ torch.arange(4.0))
            assert len({*soft.diag().tolist()}) == 1


def test_names_and_arguments_are_torchvision_s():
    for name, theirs in inspect.getmembers(v2, inspect.isclass):
        if issubclass(theirs, v2.Transform) and theirs is not v2.Transform:
            own, want = (inspect.signature(it).parameters for it in (getattr(ours, name), theirs))
            assert [*own] == [*want], name


def test_seeds_pickles_and_subclasses():
    class Darker(ours.Transform):
        def transform(self, inpt, params):
            return inpt // 2

    steps = ours.Compose([ours.RandomResizedCrop(9), ours.RandAugment(), ours.ToImage()])
    results = []
    for transform in steps, pickle.loads(pickle.dumps(steps)):
        torch.manual_seed(5)
        results += [transform(picture()), transform(picture())]
    assert results[0].equal(results[2]) and not results[0].equal(results[1])
    assert in_graph(ours.Compose([ours.ToImage(), Darker()]), picture())[0].max() == np.max(picture()) // 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ours.Resize((3, 4), max_size=9), "max_size"),
        (lambda: ours.Resize(3, v2.InterpolationMode.BOX), "interpolation"),
        (lambda: ours.ColorJitter(hue=0.7), "hue"),
        (lambda: in_graph(ours.RandomApply([ours.ToTensor()]), picture()), "must give one dtype"),
        (lambda: ours.Pad([1, 2, 3]), "padding"),
        (lambda: ours.Compose(ours.ToTensor()), "list"),
        (lambda: ours.RandomCrop(99)(picture()), "larger"),
        (lambda: in_graph(ours.RandomCrop(99), picture()), "outside"),
        (lambda: ours.Normalize([0], [1])(picture()), "ToTensor"),
        (lambda: ours.CenterCrop(3)(picture(), picture(9, 9)), "one size"),
        (lambda: ours.RandAugment()(*annotated(70, 70)), "masks"),
        (lambda: ours.CenterCrop(3)(torch.ones(3, 5, 5, requires_grad=True)), "gradients"),
        (lambda: in_graph(ours.Lambda(lambda it: it if it.width > 99 else np.array(it)), picture()), "one kind"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises((ValueError, TypeError, dali.DaliError), match=words):
        make()

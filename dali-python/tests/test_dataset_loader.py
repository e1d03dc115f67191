"""`DataLoader` with a data set, beside PyTorch's loader."""

import json
import os
from pathlib import Path

import pytest
import torch
from pictures import picture
from support import Numbers, on_ranks
from torch.utils import data
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from dali_rs import transforms as ours
from dali_rs.plugin.pytorch import DataLoader


@pytest.fixture
def folder(tmp_path):
    for number in range(11):
        (tmp_path / f"class{number % 3}").mkdir(exist_ok=True)
        image, exif = picture(40 + number, 60 - number, number), picture().getexif()
        exif[0x0112] = 6
        image.convert("L" if number == 4 else "RGB").save(tmp_path / f"class{number % 3}/{number}.jpg", exif=exif)
    return tmp_path


def evaluation(T, *more):
    return T.Compose([T.Resize(24), *more, T.CenterCrop(20), T.ToTensor(), T.Normalize([0.5], [0.25])])


def mirrored(image):
    return image.transpose(0)


class Twice:
    def __init__(self, transform):
        self.transform = transform

    def __call__(self, image):
        return [self.transform(image), self.transform(image)]


def assert_alike(got, want):
    assert len(got) == len(want)
    torch.testing.assert_close(list(got), list(want), atol=0.07, rtol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 4},
        {"batch_size": 4, "drop_last": True, "num_workers": 2, "persistent_workers": True},
        {"batch_size": 2, "sampler": [7, 7, 1, 3, 10]},
        {"batch_size": 2, "sampler": [7, 7, 1, 3, 10], "drop_last": True},
        {"batch_sampler": [[1], [2, 3, 4], [0, 9]]},
        {
            "batch_size": 3,
            "collate_fn": lambda items: {"sum": sum(it[0] for it in items), "labels": [it[1] for it in items]},
        },
    ],
    ids=lambda it: "-".join(it),
)
@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda T, root: ImageFolder(root, evaluation(T)), None),
        (lambda T, root: data.Subset(ImageFolder(root, evaluation(T)), range(10, -1, -1)), None),
        (lambda T, root: ImageFolder(root, evaluation(T, mirrored)), "Python: mirrored"),
        (lambda T, root: ImageFolder(root, evaluation(T), lambda label: label + 5), "Python: target_transform"),
        (lambda T, root: ImageFolder(root, evaluation(v2)), "Python: ImageFolder"),
    ],
    ids=["fused", "subset", "callable", "target", "foreign"],
)
def test_an_image_folder_gives_pytorch_s_batches(folder, make, shown, arguments):
    loader, theirs = DataLoader(make(ours, folder), **arguments), data.DataLoader(make(v2, folder), **arguments)
    assert isinstance(loader, DataLoader) and len(loader.dataset) == 11 and loader.class_names()[2] == "class2"
    for _ in range(2):
        assert_alike(loader, theirs)
    assert shown in loader.explain() if shown else "Python" not in loader.explain()


def test_the_training_recipe_is_one_pass(folder):
    steps = [ours.RandomResizedCrop(16), ours.RandomHorizontalFlip(), ours.ToImage(), ours.ToDtype(torch.float32, True)]
    loader = DataLoader(ImageFolder(folder, ours.Compose([*steps, ours.Normalize([0.5] * 3, [0.2] * 3)])), 4, True)
    shown = loader.explain()
    assert "only the window" in shown and not any(name in shown for name in (" flip", "transpose", "math.", "shapes"))
    assert sorted(torch.cat([labels for _, labels in loader]).tolist()) == sorted(loader.dataset.targets)


def test_a_callable_may_give_several_views(folder):
    got, want = (ImageFolder(folder, T.Compose([T.Resize(30), Twice(evaluation(T))])) for T in (ours, v2))
    assert_alike(DataLoader(got, 4), data.DataLoader(want, 4))


def test_any_data_set_is_collated_as_pytorch_does(tmp_path):
    items = Numbers(
        7, lambda index: {"x": torch.full((2,), index), "y": index / 2, "name": str(index), "is": index > 2}
    )
    for got, want in zip(DataLoader(items, 3, num_workers=2), data.DataLoader(items, 3), strict=True):
        assert got.pop("name") == want.pop("name")
        torch.testing.assert_close(got, want)
    assert_alike(DataLoader(dataset=Numbers(5), batch_size=2), data.DataLoader(Numbers(5), 2))
    odd = Numbers(3, lambda index: (None, {index}))
    assert list(DataLoader(odd, 2, collate_fn=list, num_workers=1)) == [[(None, {0}), (None, {1})], [(None, {2})]]
    started = DataLoader(
        Numbers(40, lambda _: len(os.environ["STARTED"])),
        4,
        num_workers=2,
        worker_init_fn=lambda _: os.environ.update(STARTED="yes"),
    )
    assert torch.cat(list(started)).tolist() == [3] * 40


@pytest.mark.parametrize("sampling", [{"shuffle": True}, {"sampler": data.SubsetRandomSampler(range(20))}])
def test_epochs_follow_the_seed_and_resume_under_another(sampling):
    def loader(seed):
        torch.manual_seed(seed)
        return DataLoader(Numbers(20), 3, **sampling)

    def epoch(of):
        return [batch.tolist() for batch in of]

    whole = loader(1)
    first, second = epoch(whole), epoch(whole)
    assert sorted(sum(first, [])) == list(range(20)) and first != second != epoch(loader(2))
    broken, resumed = loader(1), loader(3)
    assert epoch(broken) == first
    assert [batch.tolist() for batch, _ in zip(broken, range(3), strict=False)][:3] == second[:3]
    resumed.load_state_dict(broken.state_dict())
    assert epoch(resumed) == second[4:] and epoch(resumed) == epoch(whole)


def test_a_stored_state_of_a_sampler_resumes():
    loader = DataLoader(Numbers(9), 2, sampler=data.DistributedSampler(range(9), 1, 0, seed=3))
    loader.load_state_dict(json.loads((Path(__file__).parent / "samples/sampler-state-v1.json").read_text()))
    assert (loader.sampler.epoch, torch.cat(list(loader)).tolist()) == (2, list(loader.sampler)[6:])


def test_a_distributed_sampler_decides_each_rank_s_samples():
    def job(_):
        sampler = data.DistributedSampler(range(9))
        loader, found = DataLoader(Numbers(9), 2, sampler=sampler), []
        for epoch in range(2):
            loader.sampler.set_epoch(epoch)
            found.append((torch.cat(list(loader)).tolist(), list(sampler)))
        return found

    for first, second in on_ranks(2, job):
        assert first[0] == first[1] != second[0] == second[1]


def test_mistakes_are_named(folder):
    for arguments, words in [({"shuffle": True, "sampler": [0]}, "shuffle"), ({"batch_size": 0}, "batch_size")]:
        with pytest.raises(ValueError, match=words):
            DataLoader(Numbers(3), **arguments)
    with pytest.raises(TypeError, match="external_source"):
        DataLoader(iter([1]))
    (folder / "class0/0.jpg").write_bytes(b"no")
    with pytest.raises(Exception, match=r"0\.jpg"):
        list(DataLoader(ImageFolder(folder, evaluation(ours))))

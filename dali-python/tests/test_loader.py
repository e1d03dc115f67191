import json
import pickle
import random
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import Numbers, graph, numbered, on_ranks, values

import dali_rs as dali
from dali_rs import Pipeline, eager, fn
from dali_rs.plugin.pytorch import DALIGenericIterator, DataLoader

SAMPLES = Path(__file__).with_name("samples")


def told(count):
    def source(info):
        if info.idx_in_epoch >= count:
            raise StopIteration
        return np.int64(info.idx_in_epoch)

    return source


def generating(count):
    def source():
        yield from np.arange(count)

    return source


#: Each gives a node of the numbers below `count`.
READERS = {
    "files": lambda count: numbered(count, random_shuffle=True),
    "data set": lambda count: fn.readers.dataset(Numbers(count), random_shuffle=True),
    "data set in workers": lambda count: fn.readers.dataset(Numbers(count), random_shuffle=True, parallel=True),
}
SOURCES = READERS | {
    "list": lambda count: fn.external_source(list(np.arange(count)), batch=False),
    "list of batches": lambda count: fn.external_source([[it] for it in np.arange(count)]),
    "list that raises": lambda count: fn.external_source(list(np.arange(count)), batch=False, cycle="raise"),
    "generator function": lambda count: fn.external_source(generating(count), batch=False),
    "callable": lambda count: fn.external_source(told(count), batch=False),
    "parallel callable": lambda count: fn.external_source(told(count), parallel=True),
}


def take(loader, steps):
    """The epoch and the real samples of each of the next `steps` steps."""
    seen = []
    while len(seen) < steps:
        epoch = loader.epoch
        for batch in loader:
            seen.append((epoch, batch[0][~loader.is_padding].ravel().tolist()))
            if len(seen) == steps:
                break
    return seen


def assert_each_once(steps, count):
    """Of the last epoch, only a part may have come."""
    last = max(epoch for epoch, _ in steps)
    for epoch in range(last + 1):
        seen = sorted(value for own, batch in steps if own == epoch for value in batch)
        assert seen == (list(range(count)) if epoch < last else sorted(set(seen)))


@pytest.mark.parametrize("kind", SOURCES)
def test_every_sample_comes_exactly_once_across_restarts(kind):
    for seed in range(12):
        choose = random.Random(seed)
        count, batch_size, policy = choose.randint(1, 14), choose.randint(1, 5), choose.choice(["partial", "pad"])

        def make(count=count, batch_size=batch_size, policy=policy, seed=seed):
            return DataLoader(graph(lambda: SOURCES[kind](count), batch_size, last_batch=policy, seed=seed))

        loader, steps = make(), []
        for _ in range(4):
            steps += take(loader, choose.randint(1, 7))
            state, loader = json.loads(json.dumps(loader.state_dict())), make()
            loader.load_state_dict(state)
        assert_each_once(steps, count)
        assert steps == take(make(), len(steps))


@pytest.mark.parametrize("seed", range(6))
def test_one_rank_s_state_resumes_any_number_of_ranks_with_any_seeds(seed):
    choose, steps, state = random.Random(seed), [], None
    count, source = choose.randint(20, 50), list(READERS.values())[seed % 3]

    def job(rank):
        loader = DataLoader(graph(lambda: source(count), 3, seed=12 + rank * (seed % 2)))
        if state:
            loader.load_state_dict(state)
        return take(loader, length), rank == saver and loader.state_dict()

    for ranks in choose.sample([1, 2, 2, 3], 4):
        length, saver = choose.randint(2, 8), choose.randrange(ranks)
        results = on_ranks(ranks, job)
        steps, state = steps + [step for own, _ in results for step in own], results[saver][1]
    assert max(steps)[0] > 0
    assert_each_once(steps, count)


def test_the_rank_is_read_when_iteration_starts():
    loader = DataLoader(graph(lambda: numbered(32, random_shuffle=True), 4))
    assert len(loader) == 8
    (steps, left), (_, right) = on_ranks(2, lambda rank: (len(loader), values(loader)))
    assert steps == 4 and sorted(left + right) == list(range(32))


def test_ranks_that_share_an_external_source_are_told_and_draw_other_numbers():
    def job(rank):
        with pytest.warns(UserWarning, match="shard"):
            loader = DataLoader(graph(lambda: (fn.random.uniform(), SOURCES["callable"](4)), 4))
            return values(loader)

    left, right = on_ranks(2, job)
    assert len({*left, *right}) == 8


def test_a_state_of_the_first_release_resumes_in_its_own_order():
    recorded = json.loads((SAMPLES / "loader-states-v1.json").read_text())

    def job(rank):
        loader = DataLoader(
            graph(lambda: fn.readers.file(files=["LICENSE-MIT"] * 20, random_shuffle=True)[1], 3, seed=5)
        )
        loader.load_state_dict(recorded[rank]["state"])
        rest = values(loader)
        loader.load_state_dict(loader.state_dict())
        return [rest, values(loader)]

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(SAMPLES.parents[2])
        assert on_ranks(2, job) == [rank["then"] for rank in recorded]


@pytest.mark.parametrize("wrap", [DataLoader, lambda made: ([it[0]["x"]] for it in DALIGenericIterator(made, ["x"]))])
def test_wrapping_a_built_pipeline_loses_nothing(wrap):
    drawn = graph(lambda: fn.external_source([np.array([index])] for index in range(8)))
    drawn.build()
    time.sleep(0.1)
    assert values(wrap(drawn)) == list(range(8))
    fed = graph(lambda: fn.external_source(name="x"))
    for index in range(3):
        fed.feed_input("x", [np.array(index)])
    assert values(wrap(fed)) == [0, 1, 2]


def test_an_iterator_says_that_it_can_neither_start_again_nor_resume():
    def make():
        return DataLoader(graph(lambda: fn.external_source([np.array(index)] for index in range(3))))

    loader = make()
    next(iter(loader))
    with pytest.raises(dali.DaliError, match="cannot be taken to the checkpoint's place"):
        make().load_state_dict(loader.state_dict())
    loader = make()
    assert values(loader) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="used up"):
        values(loader)


def nested():
    label, text = numbered(4), fn.readers.dataset(["a cat", "café", "", "a dog"])
    return {"label": label, "inputs": (text, {"twice": label * 2})}


def test_batches_have_the_structure_of_the_outputs():
    batch = next(iter(DataLoader(graph(nested, 4), labels="label")))
    assert batch["label"].dtype == torch.int64 and batch["label"].tolist() == [0, 1, 2, 3]
    assert batch["inputs"][0] == ["a cat", "café", "", "a dog"] and batch["inputs"][1]["twice"][3].tolist() == [6]
    assert graph(nested, 4).run()["inputs"][0].at(1) == "café"
    [labels] = next(iter(DataLoader(graph(lambda: numbered(4), 4))))
    assert (labels.dtype, labels.shape) == (torch.int32, (4, 1))
    with pytest.raises(ValueError, match="`labels` names 'lable'"):
        DataLoader(graph(nested), labels="lable")
    with pytest.raises(TypeError, match="one integer for each sample"):
        next(iter(DataLoader(graph(nested), labels="inputs")))


def test_collate_fn_gets_the_samples():
    batch = next(iter(DataLoader(graph(nested, 2), labels="label", collate_fn=lambda samples: samples)))
    assert [(it["label"].item(), it["inputs"][0]) for it in batch] == [(0, "a cat"), (1, "café")]


def test_a_ragged_output_keeps_its_type():
    rows = [np.zeros(length) for length in (2, 2, 1, 3, 4, 4, 5)]

    def kinds(source, **options):
        return [type(batch[0]) for batch in DataLoader(graph(lambda: fn.readers.dataset(source), 2), **options)]

    with warnings.catch_warnings(action="error"):
        assert kinds(rows) == kinds(Numbers(7, rows.__getitem__), ragged=0) == [list] * 4
    with pytest.warns(UserWarning, match="name it in `ragged`"):
        assert kinds(Numbers(7, rows.__getitem__)) == [torch.Tensor, list, list, list]


def test_arguments_take_the_types_of_other_libraries(photos):
    table = pd.DataFrame({"path": sorted(photos.glob("*/*")), "label": range(11)})[::-2]

    def define(files, labels, size, mean, flip):
        encoded, label = fn.readers.file(files=files, labels=labels)
        image = fn.resize(fn.decoders.image(encoded), size=size)
        return fn.crop_mirror_normalize(image, mean=mean, mirror=flip), label

    plain = graph(lambda: define([str(it) for it in table.path], table.label.tolist(), [4, 6], [1, 2, 3], 1), 6).run()
    for files, labels, size, mean, flip in [
        (table.path, table.label, torch.Size([4, 6]), torch.tensor([1.0, 2, 3]), torch.tensor(1)),
        (table.path.to_numpy(str), torch.arange(10, -1, -2), (np.int64(4), np.float32(6)), np.arange(1, 4), np.True_),
    ]:
        arguments = (files, labels, size, mean, flip)
        for got, wanted in zip(graph(lambda it=arguments: define(*it), np.int64(6)).run(), plain, strict=True):
            assert np.array_equal(got.as_array(), wanted.as_array())


def test_the_loader_reports_and_closes(photos):
    loader = DataLoader(graph(lambda: fn.readers.file(file_root=photos, random_shuffle=True)[1], 4, profile=True))
    twin = pickle.loads(pickle.dumps(loader))
    assert loader.class_names() == ["class0", "class1"] and len(loader.dataset) == 11
    assert values(loader) == values(twin) and "readers.file" in loader.statistics()
    loader.close()
    assert values(loader) == values(twin) and loader.epoch == 2


def test_a_pipeline_is_explained_traced_saved_and_loaded(photos, tmp_path):
    def define():
        files, labels = fn.readers.file(file_root=photos, random_shuffle=True)
        return {"image": fn.random_resized_crop(fn.decoders.image(files), size=4), 7: (labels,)}

    pipeline = graph(define, 4, seed=3, profile=True)
    assert "random_resized_crop" in pipeline.explain()
    pipeline.save(tmp_path / "pipeline.json")
    for got, wanted in zip(Pipeline.load(tmp_path / "pipeline.json", device_id=None), pipeline, strict=True):
        assert np.array_equal(got["image"], wanted["image"]) and np.array_equal(got[7][0], wanted[7][0])
    pipeline.save_trace(tmp_path / "trace.json")
    assert "decoders.image" in json.dumps(json.loads((tmp_path / "trace.json").read_text()))
    with pytest.raises(TypeError, match="cannot hold"):
        graph(nested).save(tmp_path / "other.json")


@pytest.mark.parametrize("is_built", [False, True])
def test_relative_paths_outlast_a_change_of_directory(photos, monkeypatch, is_built):
    monkeypatch.chdir(photos.parent)
    pipeline = graph(lambda: fn.readers.file(file_root="photos")[1], 2)
    if is_built:
        pipeline.build()
    monkeypatch.chdir("/")
    assert values(pipeline) == [0] * 6 + [1] * 5 and len(values(DataLoader(pipeline))) == 11


class Noise:
    def __init__(self):
        self.state = eager.rng_state(7)

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.state.random.uniform(batch_size=1).as_array()


def test_eager_random_state_pickles_and_differs_for_each_worker_and_epoch():
    noise = Noise()
    noise[0]
    assert pickle.loads(pickle.dumps(noise))[0] == noise[0]

    def two_epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Noise(), num_workers=2, multiprocessing_context="fork")
        return values(loader) + values(loader)

    assert len(set(two_epochs())) == 8 and two_epochs() == two_epochs()

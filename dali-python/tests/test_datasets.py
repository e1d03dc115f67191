import collections
import os
import random
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import Numbers, graph, values

import dali_rs as dali
from dali_rs import fn
from dali_rs.plugin.pytorch import DataLoader

Pair = collections.namedtuple("Pair", "left right")


def reading(dataset, batch_size=4, settings=None, **arguments):
    return graph(lambda: fn.readers.dataset(dataset, **arguments), batch_size, **settings or {})


def of_every_kind(index):
    image = Image.new("RGB", (3, 2), (index, 0, 0))
    numbers = Pair(torch.full((2,), index / 2, requires_grad=True), [index, 1])
    return {"image": image, "numbers": numbers, "rest": (index, index / 3, index > 0, b"a" * index, f"né {index}")}


@pytest.mark.parametrize("workers", [None, 2])
def test_items_of_every_kind_arrive_as_pytorch_collates_them(workers):
    batch = next(iter(DataLoader(reading(Numbers(3, of_every_kind), settings={"py_num_workers": workers}))))
    assert list(batch) == ["image", "numbers", "rest"] and type(batch["numbers"]) is Pair
    assert batch["image"].shape == (3, 2, 3, 3) and batch["image"][:, 0, 0, 0].tolist() == [0, 1, 2]
    assert batch["numbers"].left[:, 0].tolist() == [0, 0.5, 1] and batch["numbers"].right[2].tolist() == [2, 1]
    expected = torch.utils.data.default_collate([of_every_kind(index)["rest"] for index in range(3)])
    for got, wanted in zip(batch["rest"][:3], expected, strict=False):
        assert got.dtype == wanted.dtype and torch.equal(got, wanted)
    assert [bytes(it.numpy()) for it in batch["rest"][3]] == list(expected[3]) and batch["rest"][4] == list(expected[4])


def test_a_table_is_read_by_position():
    table = pd.DataFrame({"name": ["a", "b", "c"], "size": [1, 2, 3]}, index=[7, 0, 3])
    batch = next(iter(DataLoader(reading(table))))
    assert batch["name"] == ["a", "b", "c"] and batch["size"].tolist() == [1, 2, 3]
    assert values(reading(table["size"])) == [1, 2, 3]


def test_a_data_set_has_what_every_reader_has():
    shards = [reading(Numbers(10), random_shuffle=True, num_shards=3, shard_id=shard) for shard in range(3)]
    first, second = ([value for shard in shards for value in values(shard)] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(10)) and first != second
    assert sorted(values(reading(Numbers(3), weights=[0, 1, 2]))) == [1, 2, 2]

    classes = Numbers(8)
    classes.targets, classes.classes = [0] * 7 + [1], ["many", "few"]
    balanced = reading(classes, balance_classes=True)
    assert values(balanced).count(7) == 4 and balanced.class_names() == ["many", "few"]

    begun = reading(Numbers(10), random_shuffle=True)
    begun.run()
    assert values(reading(Numbers(10), settings={"checkpoint": begun.checkpoint()}, random_shuffle=True)) == values(
        begun
    )


def bad_at_the_start(index):
    if index in (0, 5):
        raise [OSError, IndexError][index > 0](f"no item {index}")
    return index if index != 7 else (index, index)


@pytest.mark.parametrize("workers", [None, 2])
def test_a_bad_item_is_skipped_or_raised_at_its_own_batch(workers):
    dataset, skipped = Numbers(10, bad_at_the_start), []
    settings = {"py_num_workers": workers, "on_skip": skipped.append}
    assert values(reading(dataset, settings=settings | {"max_bad_samples": 3})) == [1, 2, 3, 4, 6, 8, 9]
    assert len(skipped) == 3 and "no item 5" in skipped[1] and "readers.dataset" in skipped[2]
    pipeline = reading(dataset, 2, settings)
    with pytest.raises(OSError, match="no item 0") as raised:
        pipeline.run()
    assert "readers.dataset" in "".join(raised.value.__notes__) and values([pipeline.run()]) == [2, 3]


@pytest.mark.parametrize(
    "dataset, arguments, words",
    [
        (iter([1]), {}, "a length and items"),
        ([], {}, "no samples"),
        ([1], {"random_shufle": True}, "random_shuffle"),
        ([1], {"balance_classes": True}, "needs `labels`"),
        ([1], {"labels": [1, 2]}, "must be 1 integers"),
        ([1], {"layout": ["HW", "C"]}, "`layout` has 2 values"),
    ],
)
def test_mistakes_are_named(dataset, arguments, words):
    with pytest.raises((TypeError, ValueError, dali.DaliError), match=words):
        reading(dataset, **arguments).build()


def with_process(index):
    time.sleep(0.01)
    return np.full((300, 1000), index, np.int32), os.getpid()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_processes_and_end_with_their_pipeline(method):
    loader = DataLoader(reading(Numbers(24, with_process), settings={"py_num_workers": 2, "py_start_method": method}))
    batches = list(loader)
    assert torch.equal(
        torch.cat([it[0] for it in batches]), torch.arange(24).int()[:, None, None].expand(24, 300, 1000)
    )
    workers = set(torch.cat([it[1] for it in batches]).tolist())
    assert len(workers) == 2 and os.getpid() not in workers
    loader.close()
    for worker in workers:
        pytest.raises(ProcessLookupError, os.kill, worker, 0)


def test_workers_may_be_threads():
    meeting = threading.Barrier(3, timeout=20)
    dataset = Numbers(4, lambda index: index if index == 0 or meeting.broken else (meeting.wait(), index)[1])
    settings = {"py_num_workers": 3, "py_start_method": "thread", "prefetch_queue_depth": 1}
    assert values([reading(dataset, settings=settings).run()]) == [0, 1, 2, 3]


def test_a_data_set_with_no_workers_is_never_entered_twice():
    inside = threading.Lock()

    def alone(index):
        assert inside.acquire(blocking=False)
        time.sleep(0.001)
        inside.release()
        return index

    dataset = Numbers(40, alone)
    pipelines = [reading(dataset, settings={"num_threads": 4}) for _ in range(2)]
    assert [values(steps) for steps in zip(*zip(*pipelines, strict=True), strict=True)] == [list(range(40))] * 2


def test_an_item_s_random_numbers_follow_the_seed_and_not_the_worker():
    def draws(workers, seed=1):
        dataset = Numbers(12, lambda index: [random.random(), np.random.rand(), torch.rand(1).item()])
        pipeline = reading(dataset, settings={"py_num_workers": workers, "seed": seed})
        return values(pipeline) + values(pipeline)

    assert len(set(draws(1))) == 72 and draws(1) == draws(3) and not set(draws(1)) & set(draws(1, seed=2))


@pytest.mark.parametrize(
    "die, words", [(lambda: os._exit(3), "status 3"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9")]
)
def test_a_worker_that_dies_is_an_error_and_no_bad_sample(die, words):
    dataset = Numbers(40, lambda index: die() if index == 21 else index)
    with pytest.raises(Exception, match=words):
        values(reading(dataset, settings={"py_num_workers": 2, "max_bad_samples": 40}))


def counted(info):
    if info.idx_in_epoch >= 10:
        raise StopIteration
    return np.array([100 * info.epoch_idx + info.idx_in_epoch]), np.array(os.getpid())


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_parallel_source_runs_in_its_workers(method):
    def define():
        return fn.external_source(counted, 2, parallel=True)

    loader = DataLoader(graph(define, 4, py_num_workers=2, py_start_method=method))
    first, second = list(loader), list(loader)
    assert values(first) == list(range(10)) and values(second) == list(range(100, 110))
    assert os.getpid() not in first[0][1].tolist()


def test_what_spawn_cannot_pickle_says_so():
    with pytest.raises(Exception, match="must pickle"):
        reading(Numbers(3, lambda index: index), settings={"py_num_workers": 1, "py_start_method": "spawn"}).build()

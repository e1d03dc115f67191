import json
import os
import string
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from iterator_matrix import BATCH_SIZE, CASES, COUNT, name, run
from support import free_port

from dali_rs import Pipeline, fn
from dali_rs.plugin.pytorch import DALIClassificationIterator, DataLoader, LastBatchPolicy


def reading(photos):
    with Pipeline(4, 2, None) as pipeline:
        files, labels = fn.readers.file(files=sorted(photos.glob("*/*")), random_shuffle=True, name="Reader")
        pipeline.set_outputs(fn.resize(fn.decoders.image(files), size=4), labels)
    return pipeline


def order(loader):
    return torch.cat([labels for _, labels in loader]).flatten().tolist()


def test_the_loader_goes_from_epoch_to_epoch(photos):
    loader = DataLoader(reading(photos))
    first, second = order(loader), order(loader)
    assert len(loader) == 3 and sorted(first) == sorted(second) == list(range(11)) and first != second
    loader.set_epoch(0)
    assert next(iter(loader))[0].shape == (4, 4, 4, 3) and order(loader) == second
    assert len(order(DataLoader(reading(photos), drop_last=True))) == 8


@pytest.mark.parametrize("policy, sizes", [("FILL", [4, 4, 4]), ("DROP", [4, 4]), ("PARTIAL", [4, 4, 3])])
def test_dali_s_iterator(photos, policy, sizes):
    iterator = DALIClassificationIterator(
        reading(photos), reader_name="Reader", last_batch_policy=LastBatchPolicy[policy]
    )
    assert iterator._size == iterator.size == 11
    for _ in range(2):
        assert [len(step[0]["data"]) for step in iterator] == sizes and len(iterator) == len(sizes)
        iterator.reset()


def test_every_way_to_end_an_epoch_beside_dali_s():
    recorded, identical = json.loads((Path(__file__).with_name("samples") / "dali-iterators.json").read_text()), 0
    for case in CASES:
        (steps, *epochs), (their_steps, *theirs) = run("dali_rs", **case), recorded[name(case)]
        shard, shards = case["shard"]
        own = string.ascii_lowercase[COUNT * shard // shards : COUNT * (shard + 1) // shards]
        own = own[: steps * BATCH_SIZE] if case["policy"] == "DROP" else own
        samples = epochs[0].replace(" ", "").replace("-", "")
        # DALI's later epochs may start anywhere, and have padding in their middle.
        assert epochs == [epochs[0]] * 3 and len(epochs[0].split()) == steps, case
        assert samples == own or (case["policy"] == "FILL" and samples.startswith(own)), case
        if case["policy"] == "PARTIAL" and not case["pad_last_batch"] and theirs[0].endswith("-"):
            theirs[0], their_steps = theirs[0].removesuffix(" -"), their_steps - 1
        assert steps == their_steps and list(map(len, epochs[0].split())) == list(map(len, theirs[0].split())), case
        assert theirs[0].replace(" ", "").startswith(own), case
        identical += epochs == theirs
    assert identical == 46


def torchrun(photos, folder, stop):
    folder.mkdir(exist_ok=True)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    job = [Path(__file__).with_name("distributed_job.py"), photos, folder, str(stop)]
    subprocess.run(
        [*launch, f"--master-port={free_port()}", *job],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=200,
    )
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_two_ranks_see_each_sample_once_and_resume(photos, tmp_path):
    whole = torchrun(photos, tmp_path / "whole", 0)
    # The shards have 5 and 6 samples, so the first one's second step is padding alone.
    assert [len(step) for step in whole[0]["seen"]] == [5, 0, 5, 0] and whole[0]["bias"] == whole[1]["bias"]
    for steps in (slice(0, 2), slice(2, 4)):
        assert sorted(index for rank in whole for step in rank["seen"][steps] for index in step) == list(range(11))
    assert len(torchrun(photos, tmp_path / "broken", 3)[0]["seen"]) == 3
    assert torchrun(photos, tmp_path / "broken", 0) == whole

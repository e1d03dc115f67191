"""Every way to end an epoch of `DALIGenericIterator`.

Run under a Python that has NVIDIA DALI, this prints samples/dali-iterators.json.
"""

import importlib
import itertools
import json
import warnings

COUNT, BATCH_SIZE, EPOCHS = 25, 4, 3
CHOICES = {
    "policy": ["FILL", "DROP", "PARTIAL"],
    "pad_last_batch": [False, True],
    "last_batch_padded": [False, True],
    "gives_size": [False, True],
    "auto_reset": [False, True],
    "shard": [(0, 1), (0, 3), (2, 3)],
}
ALL = [dict(zip(CHOICES, choice, strict=True)) for choice in itertools.product(*CHOICES.values())]
#: DALI refuses `last_batch_padded` beside `reader_name`.
CASES = [case for case in ALL if case["gives_size"] or not case["last_batch_padded"]]


def name(case):
    return " ".join(str(value) if key in ("policy", "shard") else key for key, value in case.items() if value)


def run(package, policy, pad_last_batch, last_batch_padded, gives_size, auto_reset, shard):
    """The iterator's length, and each epoch's batches as letters. Sample 0 is "a"."""
    dali, plugin = importlib.import_module(package), importlib.import_module(f"{package}.plugin.pytorch")
    with dali.Pipeline(BATCH_SIZE, 1, None) as pipeline:
        _, label = dali.fn.readers.file(
            files=[__file__] * COUNT,
            shard_id=shard[0],
            num_shards=shard[1],
            stick_to_shard=True,
            pad_last_batch=pad_last_batch,
            name="Reader",
        )
        pipeline.set_outputs(label)
    size = COUNT * (shard[0] + 1) // shard[1] - COUNT * shard[0] // shard[1]
    iterator = plugin.DALIGenericIterator(
        pipeline,
        ["label"],
        **{"size": size} if gives_size else {"reader_name": "Reader"},
        auto_reset=auto_reset,
        last_batch_padded=last_batch_padded,
        last_batch_policy=plugin.LastBatchPolicy[policy],
    )
    steps, epochs = len(iterator), []
    for _ in range(EPOCHS):
        batches = [step[0]["label"].ravel().tolist() for step in iterator]
        epochs.append(" ".join("".join(chr(97 + label) for label in batch) or "-" for batch in batches))
        if not auto_reset:
            iterator.reset()
    return [steps, *epochs]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    lines = [f"{json.dumps(name(case))}: {json.dumps(run('nvidia.dali', **case))}" for case in CASES]
    print("{\n" + ",\n".join(lines) + "\n}")

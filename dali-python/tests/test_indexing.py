import random

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import Pipeline, fn, newaxis

SAMPLES = [np.arange(60, dtype=np.int16).reshape(4, 5, 3), np.arange(72, dtype=np.int16).reshape(3, 6, 4)]


def run(define):
    pipeline = Pipeline(2)
    pipeline.set_outputs(*define(fn.external_source([SAMPLES], layout="HWC")))
    return pipeline.run()


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_random_indices_take_what_numpy_takes(device):
    draw = random.Random(1)

    def item():
        bounds = [draw.choice([None, draw.randint(-7, 7)]) for _ in range(2)]
        return draw.choice([draw.randint(-3, 2), slice(*bounds), slice(*bounds, draw.choice([-3, -1, 1, 2]))])

    indices = [[item() for _ in range(draw.randint(0, 3))] for _ in range(150)]
    for index in indices:
        for extra in draw.sample([..., newaxis, newaxis], draw.randint(0, 2)):
            index.insert(draw.randint(0, len(index)), extra)
    outputs = run(lambda x: [getattr(x, device)()[tuple(index)] for index in indices])
    for index, output in zip(indices, outputs, strict=True):
        index = tuple(None if item is newaxis else item for item in index)
        dali.check_batch(output.as_cpu(), [np.asarray(sample[index]) for sample in SAMPLES])


def test_nodes_are_indices_and_layouts_follow():
    def define(x):
        last = x.shape()[-1]
        return x[last - 2, :, :: 2 - last], x[newaxis("F"), ..., 0], x[:, newaxis]

    picked, named, unnamed = run(define)
    dali.check_batch(picked, [SAMPLES[0][1, :, ::-1], SAMPLES[1][2, :, ::-2]], expected_layout="WC")
    assert (named.layout(), unnamed.layout()) == ("FHW", "")


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (3, dali.DaliError, r"(?s)test_indexing.py.*sample 1.*`at` is 3"),
        (np.s_[:, :, :, :], dali.DaliError, "rank 3"),
        (np.s_[:, :, ..., :, :], dali.DaliError, "rank 3"),
        (np.s_[..., 0, ...], IndexError, "only one"),
        (None, TypeError, "newaxis"),
        (np.s_[:1.5], TypeError, "1.5"),
        ((newaxis, newaxis("F")), ValueError, "every"),
    ],
)
def test_a_bad_index_is_an_error(index, error, message):
    pytest.raises(error, run, lambda x: [x[index]]).match(message)

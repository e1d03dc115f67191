"""Eager calls that skip most of Python, and calls on bare arrays."""

import copy
import pickle

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import eager, fn, types
from dali_rs._operators import invoke
from dali_rs.tensors import TensorList

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("flip", {}),
        ("gaussian_blur", {"sigma": 2}),
        ("flip", {"horizontal": False, "vertical": 1, "depthwise": None}),
        ("resize", {"size": (7, 9.0), "interp_type": types.INTERP_CUBIC, "dtype": np.float32}),
        ("resize", {"size": np.array([7, 9]), "bytes_per_sample_hint": 5, "device": "cpu"}),
        ("rotate", {"angle": np.float32(20), "fill_value": float("inf"), "dtype": types.FLOAT}),
        ("rotate", {"angle": TensorList(np.array([20.0]))}),
        ("crop_mirror_normalize", {"mean": range(3), "std": [2]}),
    ],
)
def test_every_way_to_call_gives_what_the_general_one_does(name, arguments):
    batch = TensorList([IMAGE], "HWC")
    expected = invoke(name, [batch], arguments).at(0)
    for _ in range(2):
        for function in (getattr(fn, name), getattr(eager, name), getattr(eager.rng_state(1), name)):
            np.testing.assert_array_equal(function(batch, **arguments).at(0), expected, strict=True)
        for array in (IMAGE, np.asfortranarray(IMAGE)):
            found = getattr(eager, name)(array, **arguments)
            assert type(found) is np.ndarray and found.flags.writeable
            np.testing.assert_array_equal(found, expected, strict=True)


def test_changed_arguments_are_noticed_and_bad_ones_explained():
    size = [4, 4]
    for side in [*range(1, 20), 3, 19]:
        size[1] = side
        assert eager.resize(IMAGE, size=size).shape == (4, side, 3)
    assert eager.resize(IMAGE, size=iter([2, 3])).shape == (2, 3, 3)
    with pytest.raises(dali.DaliError, match="sizes"):
        eager.resize(IMAGE, sizes=4)
    with pytest.raises(dali.DaliError, match=r"gaussian_blur:\s*`sigma`"):
        eager.gaussian_blur(IMAGE, sigma=-1)


def test_an_output_never_shares_the_input_s_memory():
    image = IMAGE.copy()
    eager.reshape(image, shape=[-1])[:] = 0
    assert (image == IMAGE).all()


def test_a_state_gives_arrays_only_on_request_and_its_functions_pickle():
    expected = eager.rng_state(3).noise.gaussian(IMAGE, stddev=9)
    assert isinstance(expected, TensorList)
    noise = eager.rng_state(3, arrays=True).noise.gaussian
    twins = [pickle.loads(pickle.dumps(noise)), copy.deepcopy(noise), noise]
    for twin in twins:
        np.testing.assert_array_equal(twin(IMAGE, stddev=9), expected.at(0))
        assert (twin(IMAGE, stddev=9) != expected.at(0)).any()

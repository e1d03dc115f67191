import copy

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import fn
from dali_rs.tensors import TensorList


def batch(*shape):
    return TensorList(np.random.default_rng(0).random((2, *shape), np.float32))


def test_keyword_and_positional_calls_share_an_entry():
    @dali.jit
    def scaled(inputs, factor=2):
        return {"sum": [inputs["a"] + inputs["b"][0] * factor], "factor": factor}

    x = batch(3, 4)
    inputs = {"b": (x,), "a": x + 1}
    for result in (scaled(inputs), scaled(inputs, 2), scaled(factor=2, inputs=inputs)):
        dali.check_batch(result["sum"][0], x + 1 + x * 2)
    assert scaled.cache_size() == 1 and scaled(inputs, 3)["factor"] == 3 and scaled.cache_size() == 2


@pytest.mark.parametrize(
    "options, sizes", [({}, [1, 2, 3]), ({"full_shape": False}, [1, 1, 2]), ({"capacity": 1}, [1] * 3)]
)
def test_the_cache(options, sizes):
    square = dali.jit(lambda x: fn.reductions.mean(x * x), **options)
    for shape, size in zip([(3, 4), (6, 5), (3, 4, 5)], sizes, strict=True):
        x = batch(*shape)
        dali.check_batch(square(x), [np.mean(sample**2) for sample in x.as_array()], max_allowed_error=1e-6)
        assert square.cache_size() == size


def test_instances_never_share_a_result():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @dali.jit
        def forward(self, x):
            return x * self.factor

    x, scalers = batch(3), [Scaler(2), Scaler(3)]
    scalers[0].forward(x)
    scalers += [copy.copy(scalers[0]), copy.deepcopy(scalers[0])]
    scalers[2].factor, scalers[3].factor = 4, 5
    for scaler in scalers:
        dali.check_batch(scaler.forward(x), x * scaler.factor)


def test_check_input_refuses_random_functions():
    x = batch(3)
    dali.check_batch(dali.jit(lambda x: x + 1, check_input=(x,))(x), x + 1)
    for function in (lambda x: x + np.random.rand(), lambda x: x + fn.random.uniform()):
        pytest.raises(RuntimeError, dali.jit(function, check_input=(x,)), x).match("random")


def test_gradients():
    x, y, g = batch(3), batch(3) * 2, batch(3) - 1
    gradients = dali.jit(lambda y, x: (x + 2) * (y - 2)).gradients(y, x, wrt=["x"], upstream=g)
    assert list(gradients) == ["x"]
    dali.check_batch(gradients["x"], g * (y - 2))

import gc
import weakref

import numpy as np
import pytest
import torch

from dali_rs import Pipeline, fn, if_else, types
from dali_rs.tensors import Tensor, TensorList


def address(array):
    return array.__array_interface__["data"][0]


@pytest.mark.parametrize("dtype", [dtype.value for dtype in types.DALIDataType])
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 3)])
def test_every_type_is_shared_or_copied_as_asked(dtype, shape):
    data = np.ones(shape, dtype)
    for copy in (True, False):
        tensor = Tensor(data, copy=copy)
        for view in (np.asarray(tensor), np.from_dlpack(tensor)):
            assert view.dtype == data.dtype and np.array_equal(view, data)
            assert data.size == 0 or (address(view) == address(data)) != copy


def test_shared_memory_is_kept_alive_and_then_let_go():
    data = np.arange(6).reshape(2, 3).copy()
    alive, view = weakref.ref(data), torch.from_dlpack(TensorList(data, copy=False))
    assert view.data_ptr() == address(data)
    del data
    assert alive() is not None and view.tolist() == [[0, 1, 2], [3, 4, 5]]
    del view
    Tensor(0)
    assert alive() is None
    source = torch.ones(3)
    assert Tensor(source, copy=False).data_ptr() == source.data_ptr()
    pytest.raises(ValueError, Tensor, np.ones((3, 3)).T[::2], copy=False)
    pytest.raises(TypeError, Tensor, np.array(["text"]))


def test_outputs_are_not_copied_and_never_recycled_while_in_sight():
    with Pipeline(2, 2) as pipeline:
        pipeline.set_outputs(fn.external_source(lambda step: np.full((2, 5000), step, np.float32)) + 1)
    kept = []
    for step in range(40):
        [batch] = pipeline.run()
        assert address(batch.as_array()) == torch.from_dlpack(batch).data_ptr() == batch[0].data_ptr()
        kept.append([batch.as_array(), torch.from_dlpack(batch), memoryview(batch[1])][step % 3])
    del pipeline, batch
    gc.collect()
    assert all((np.asarray(view) == step + 1).all() for step, view in enumerate(kept))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_an_output_is_never_the_user_s_input(batch_size):
    data = [np.full(9 + value % 2, value) for value in range(30)]
    with Pipeline(batch_size) as pipeline:
        node = fn.external_source(data, batch=False, no_copy=True)
        pipeline.set_outputs(node, node)
    for first, second in pipeline:
        first.at(0)[:] = -1
        assert second.at(0)[0] >= 0
    assert all((array == value).all() for value, array in enumerate(data))


def test_read_only_memory_stays_read_only(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones((2, 3), np.float32))
    stored = np.load(tmp_path / "ones.npy", mmap_mode="r")
    shared = Tensor(stored, copy=False)
    assert shared.data_ptr() == address(stored) and shared.__array_interface__["data"][1]
    assert not np.asarray(shared).flags.writeable and not np.from_dlpack(shared, copy=False).flags.writeable
    assert torch.from_dlpack(shared).zero_().sum() == 0
    with Pipeline(2) as pipeline:
        pipeline.set_outputs(fn.external_source([stored], no_copy=True))
    assert torch.from_dlpack(pipeline.run()[0]).zero_().sum() == 0 and stored.sum() == 6


def test_the_array_interface_describes_the_memory():
    class Described:
        def __init__(self, owner):
            self.owner, self.__array_interface__ = owner, owner.__array_interface__

    data = np.arange(12, dtype=np.int16).reshape(2, 2, 3)
    for owner in (Tensor(data, copy=False), TensorList(data, copy=False)):
        view = np.asarray(Described(owner))
        assert view.dtype == data.dtype and np.array_equal(view, data) and address(view) == address(data)


def test_writing_to_an_output_does_not_change_the_graph():
    with Pipeline(1) as pipeline:
        pipeline.set_outputs(types.Constant([1, 2]))
    pipeline.run()[0].as_array()[:] = 0
    assert [pipeline.run()[0].at(0).tolist() for _ in range(4)] == [[1, 2]] * 4


def test_writing_to_a_ragged_output_does_not_change_the_graph():
    with Pipeline(8) as pipeline:
        short, long = (lambda: types.Constant([1, 2])), (lambda: types.Constant([3, 4, 5]))
        pipeline.set_outputs(if_else(fn.random.coin_flip(), short, long))
    for _ in range(6):
        [batch] = pipeline.run()
        for sample in map(batch.at, range(8)):
            assert sample.tolist() in ([1, 2], [3, 4, 5])
            sample[:] = 0


def test_pytorch_may_drop_shared_memory_inside_a_callback():
    def double(array):
        return torch.from_dlpack(Tensor(array.copy(), copy=False)) * 2

    with Pipeline(8, 2, None) as pipeline:
        pipeline.set_outputs(fn.python_function(np.arange(3), function=double))
    assert pipeline.run()[0].as_array().tolist() == [[0, 2, 4]] * 8

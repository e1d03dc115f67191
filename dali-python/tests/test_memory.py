import gc
import weakref

import numpy as np
import pytest
import torch

from dali_rs import Pipeline, fn, types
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


def test_a_lone_sample_is_not_copied():
    data = [np.full(9, value) for value in range(50)]
    with Pipeline(1) as pipeline:
        pipeline.set_outputs(fn.external_source(data, batch=False, no_copy=True))
    # Now and then, a worker has not let go of it yet.
    assert any(address(batch.at(0)) == address(array) for [batch], array in zip(pipeline, data, strict=True))


def test_writing_to_an_output_does_not_change_the_graph():
    with Pipeline(1) as pipeline:
        pipeline.set_outputs(types.Constant([1, 2]))
    pipeline.run()[0].as_array()[:] = 0
    assert [pipeline.run()[0].at(0).tolist() for _ in range(4)] == [[1, 2]] * 4

"""These need a CUDA driver, or the simulator."""

import ctypes

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import Pipeline, fn
from dali_rs.tensors import Tensor, TensorList, TensorListGPU


def decoding(photos, device, **settings):
    with Pipeline(3, 2, 0, **settings) as pipeline:
        image = fn.decoders.image(fn.readers.file(file_root=photos)[0], device=device)
        pipeline.set_outputs(fn.crop_mirror_normalize(image, crop=[8, 8]) * 2)
    return pipeline


def test_mixed_decoding_matches_the_cpu_and_goes_through_dlpack(photos):
    [there], [here] = (decoding(photos, device).run() for device in ("mixed", "cpu"))
    assert isinstance(there, TensorListGPU) and there.__dlpack_device__() == (2, 0)
    dali.check_batch(there, here)
    whole = there.as_tensor()
    assert TensorList(whole, "CHW", copy=False)[0].data_ptr() == there[0].data_ptr()
    shared, copied = (Tensor(whole, "NCHW", copy=copy) for copy in (False, True))
    assert shared.data_ptr() == whole.data_ptr() != copied.data_ptr()
    dali.check_batch(TensorList(copied), here.as_array())
    pytest.raises(BufferError, np.asarray, whole).match("cpu")


def test_a_framework_s_allocator_owns_the_outputs(photos):
    driver, given, freed = ctypes.CDLL("libcuda.so.1"), [], []

    def allocate(size, device, stream):
        context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
        assert (
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == driver.cuCtxPushCurrent_v2(context) == 0
        )
        assert driver.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)) == 0
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        given.append(pointer.value)
        return pointer.value

    pipeline = decoding(photos, "mixed", allocator=(allocate, freed.append))
    [batch] = pipeline.run()
    pipeline.close()
    assert set(given) - set(freed) == {batch[0].data_ptr()}
    del batch
    assert sorted(given) == sorted(freed)

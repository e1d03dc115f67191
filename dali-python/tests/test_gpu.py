"""These need a CUDA driver, or the simulator."""

import ctypes
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import dali_rs as dali
from dali_rs import Pipeline, fn
from dali_rs.plugin.pytorch import DALIGenericIterator, DataLoader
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


def count(what):
    function = getattr(ctypes.CDLL("libcuda.so.1"), f"daliSim{what}Count")
    function.restype = ctypes.c_uint64
    return function()


def waits():
    return count("StreamSync") + count("EventSync") + count("DeviceSync")


def in_a_new_process(program, **environment):
    """Runs it with the names below. `use(n)` does to the driver what `cudaSetDevice` does."""
    prelude = """
        import ctypes, os, numpy as np, dali_rs as dali
        from dali_rs import fn
        from dali_rs.tensors import TensorList
        driver, images = ctypes.CDLL("libcuda.so.1"), np.ones((2, 64, 64, 3), np.uint8)
        def use(device):
            context = ctypes.c_void_p()
            assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
            assert driver.cuCtxSetCurrent(context) == 0
        @dali.pipeline_def(batch_size=2)
        def flipping():
            return fn.flip(fn.external_source(lambda: images, layout="HWC").gpu())
    """
    environment = {key: value for key, value in (os.environ | environment).items() if value is not None}
    text = textwrap.dedent(prelude) + textwrap.dedent(program)
    run = subprocess.run([sys.executable, "-c", text], env=environment, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr


def test_only_a_mixed_decoder_works_on_the_gpu(photos):
    assert "decoders.on_gpu" in decoding(photos, "mixed").explain()
    with Pipeline(3) as pipeline:
        pipeline.set_outputs(fn.decoders.image(fn.readers.file(file_root=photos)[0]).gpu())
    pipeline.save(photos / "pipeline.json")
    assert "on_gpu" not in pipeline.explain() + Pipeline.load(photos / "pipeline.json").explain()

    files = TensorList([np.fromfile(path, np.uint8) for path in sorted(photos.glob("*/0[0-2].jpg"))])
    before = count("Launch")
    there, here = (dali.eager.rng_state(3).decoders.image_random_crop(files, device=it) for it in ("mixed", "cpu"))
    assert isinstance(there, TensorListGPU) and count("Launch") == before + 3
    dali.check_batch(there, here)


def test_the_current_device_is_used_and_no_other_gets_a_context():
    in_a_new_process("""
        use(1)
        pipelines = [flipping(), flipping(device_id=None)]
        batches = [it.run()[0] for it in pipelines] + [fn.flip(TensorList(images, "HWC"), device="gpu")]
        assert [it.__dlpack_device__() for it in batches] == [(2, 1)] * 3 and pipelines[0].device_id == 1
        is_active = ctypes.c_int(-1)
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(ctypes.c_uint()), ctypes.byref(is_active))
        assert is_active.value == 0
        assert flipping(device_id=0).run()[0].__dlpack_device__() == (2, 0)
    """)


def test_work_after_a_fork_is_explained():
    in_a_new_process("""
        def fails_in_a_child(work):
            if not (child := os.fork()):
                try:
                    work()
                except dali.DaliError as error:
                    os._exit("forked" not in str(error) or "spawn" not in str(error))
                os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
        use(0)
        fails_in_a_child(lambda: TensorList(images).as_gpu())
        batch = TensorList(images, "HWC").as_gpu()
        for work in [batch.as_cpu, lambda: fn.flip(batch), TensorList(images).as_gpu, flipping().run]:
            fails_in_a_child(work)
    """)


def test_memory_has_a_budget_and_goes_back():
    in_a_new_process("""
        driver.daliSimBytesInUse.restype = ctypes.c_uint64
        is_idle = lambda: driver.daliSimBytesInUse(0) < 1000
        pipeline = flipping()
        pipeline.run()
        assert not is_idle()
        pipeline.close()
        assert is_idle()
        TensorList(images).as_gpu()
        assert not is_idle()
        dali.backend.ReleaseUnusedMemory()
        assert is_idle()
        try:
            flipping(limits={"max_gpu_bytes": 30_000}).run()
            raise SystemExit("it fits")
        except dali.DaliError as error:
            assert "of its 30000" in str(error)
    """)


def test_nvrtc_is_found_where_python_imports_from(tmp_path):
    library = Path(os.environ["DALI_NVRTC"])
    simulator = next(it for it in os.environ["LD_LIBRARY_PATH"].split(":") if Path(it, "libcuda.so").exists())
    hidden = dict.fromkeys(["DALI_NVRTC", "PATH", "VIRTUAL_ENV", "CONDA_PREFIX"])
    program = f"""
        import sys
        sys.path.append({str(library.parents[3])!r})
        flipping().run()
        assert {str(library.resolve())!r} in open("/proc/self/maps").read()
    """
    in_a_new_process(program, **hidden, LD_LIBRARY_PATH=simulator, HOME=str(tmp_path), DALI_CACHE_DIR=str(tmp_path))


class Foreign:
    """An array of a library that has only the CUDA array interface."""

    def __init__(self, tensor, **changes):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__ | changes


def test_the_cuda_array_interface_goes_both_ways():
    values = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    batch = TensorList(values).as_gpu()
    expected = {"version": 3, "shape": (2, 3, 4), "typestr": "<i2", "data": (batch[0].data_ptr(), False)}
    assert batch.__cuda_array_interface__ == expected | {"strides": None, "stream": None}
    dali.check_batch(TensorList(Foreign(batch, strides=(24, 8, 2))), values)
    assert Tensor(Foreign(batch[1]), copy=False).data_ptr() == batch[1].data_ptr()
    pytest.raises(BufferError, Tensor, Foreign(batch, strides=(48, 8, 2))).match("contiguous")
    ragged = TensorList([np.zeros(0), np.zeros(2)]).as_gpu()
    assert not hasattr(ragged, "__cuda_array_interface__") and ragged[0].__cuda_array_interface__["data"][0] == 0


@pytest.mark.parametrize("copy", [False, True])
def test_a_list_of_device_tensors_costs_one_wait(copy):
    samples = [np.full(size, size, np.float32) for size in range(1, 9)]
    there = TensorList(samples).as_gpu()

    class Exporter:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    for wrap in (Exporter, Foreign):
        given, before = [wrap(tensor) for tensor in there], waits()
        batch = TensorList(given, copy=copy)
        assert waits() == before + 1 and (batch[3].data_ptr() != there[3].data_ptr()) == copy
        dali.check_batch(batch, samples)


def test_copy_to_external_fills_an_address_on_either_side():
    host = TensorList([np.arange(size, dtype=np.uint8) for size in (3, 0, 5)])
    expected, target = [0, 1, 2, 0, 1, 2, 3, 4], np.zeros(8, np.uint8)
    host.copy_to_external(ctypes.c_void_p(target.ctypes.data))
    assert target.tolist() == expected

    there, room = host.as_gpu(), TensorList([np.zeros(8, np.uint8)]).as_gpu()
    there.copy_to_external(room[0].data_ptr())
    assert room.as_cpu().at(0).tolist() == expected
    before = waits()
    there[2].copy_to_external(room[0].data_ptr(), cuda_stream=0, non_blocking=True)
    assert waits() == before
    del there
    assert TensorList(Foreign(room)).as_cpu().at(0).tolist() == [0, 1, 2, 3, 4, 2, 3, 4]
    pytest.raises(dali.DaliError, room.copy_to_external, target.ctypes.data).match("not an address on a GPU")


class OnGpu:
    """Stands for a CUDA tensor, which this build of PyTorch cannot make."""

    is_cuda = True

    def __init__(self, data, is_own=False):
        self.data, self.is_own = data, is_own

    def clone(self):
        return OnGpu(self.data, is_own=True)


def test_pytorch_gets_its_own_memory_on_the_device_that_is_current_when_it_iterates(monkeypatch):
    with Pipeline(2) as pipeline:
        sizes = fn.external_source([[np.zeros(1), np.zeros(2)]], cycle="quiet")
        pipeline.set_outputs(fn.shapes(sizes).gpu(), sizes.gpu())
    monkeypatch.setattr(torch, "from_dlpack", OnGpu)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    loader = DataLoader(pipeline)
    for device in (1, 0):
        monkeypatch.setattr(torch.cuda, "current_device", lambda device=device: device)
        dense, ragged = next(iter(loader))
        assert [(it.is_own, it.data.__dlpack_device__()[1]) for it in (dense, *ragged)] == [(True, device)] * 3
    assert next(DALIGenericIterator(pipeline, ["dense", "ragged"]))[0]["dense"].is_own


def test_pin_memory_pins_every_tensor_on_the_host(monkeypatch):
    with Pipeline(2) as pipeline:
        sizes = fn.external_source([[np.zeros(1), np.zeros(2)]])
        pipeline.set_outputs({"shapes": fn.shapes(sizes), "both": (sizes, fn.shapes(sizes))})
    loader = DataLoader(pipeline, pin_memory=True)
    with pytest.warns(UserWarning, match="pin_memory"):
        assert next(iter(loader))["shapes"].tolist() == [[1], [2]]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: ("pinned", tensor.numel()))
    assert next(iter(loader)) == {"shapes": ("pinned", 2), "both": ([("pinned", 1), ("pinned", 2)], ("pinned", 2))}

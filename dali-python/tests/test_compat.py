"""Programs in DALI's styles give its recorded results, and what DALI cannot run without a GPU works too."""

import importlib
import pickle
import subprocess
import sys
import types as python_types
import warnings

import numpy as np
import pytest
import torch
from compat import PROGRAMS, RECORDED, differences, results
from compat.harness import IMAGES, RECORDS, arrays
from support import ROOT, graph

import dali_rs as dali
from dali_rs import fn, ops, types
from dali_rs.experimental import dynamic


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_the_results_of_dali(name):
    recorded = np.load(RECORDED)
    theirs = [recorded[key] for key in recorded if key.split()[0] == name]
    assert list(differences(name, results(name, dali), theirs)) == []


def values(outputs):
    return [sample.tolist() for sample in arrays(outputs)]


def test_old_spellings_warn_at_the_users_line():
    for define, old in [
        (lambda: fn.uniform(), "uniform"),
        (lambda: ops.CoinFlip()(), "coin_flip"),
        (lambda: fn.shapes(1, type=types.INT8), "type"),
        (lambda: fn.random_bbox_crop(np.zeros((1, 4), np.float32), ltrb=True)[0], "ltrb"),
    ]:
        with pytest.warns(DeprecationWarning, match=f"`{old}`") as caught:
            graph(define, device_id=types.CPU_ONLY_DEVICE_ID).run()
        assert caught[0].filename == __file__
    with pytest.raises(TypeError, match="old name too"), warnings.catch_warnings(action="ignore"):
        fn.shapes(1, type=types.INT8, dtype=types.INT8)


def test_old_masks_count_coordinates():
    def polygons(**masks):
        root = f"{RECORDS}/coco"
        return graph(lambda: fn.readers.coco(file_root=root, annotations_file=f"{root}/instances.json", **masks)[3], 3)

    with pytest.warns(DeprecationWarning, match="`masks`"):
        old = polygons(masks=True).run()[0].at(2)
    assert old.tolist() == (polygons(polygon_masks=True).run()[0].at(2) * [1, 2, 2]).tolist() != []


@pytest.mark.parametrize(
    "use",
    [
        lambda: fn.optical_flow,
        lambda: ops.experimental.readers.Fits,
        lambda: dynamic.optical_flow,
        lambda: dali.plugin_manager.load_library("a.so"),
        *(
            lambda name=name: importlib.import_module(f"dali_rs.plugin.{name}")
            for name in ("tf", "mxnet", "paddle", "numba")
        ),
    ],
)
def test_what_is_left_out_says_so(use):
    with pytest.raises((AttributeError, ImportError, NotImplementedError), match="left out on purpose"):
        use()


def test_a_serialised_pipeline_is_a_pipeline_file(tmp_path):
    @dali.plugin.triton.autoserialize
    @dali.pipeline_def(batch_size=2)
    def model():
        return fn.external_source(name="x") * fn.external_source(name="factor", repeat_last=True)

    module = python_types.ModuleType("model")
    module.model = model
    importlib.import_module("dali_rs._utils.autoserialize").invoke_autoserialize(module, tmp_path / "model.dali")
    assert dali.Pipeline.load(tmp_path / "model.dali").batch_size == 2
    pipeline = dali.Pipeline.deserialize(filename=tmp_path / "model.dali")
    with pytest.raises(dali.DaliError, match="`factor` has no data"):
        pipeline.run(x=np.int32([1, 2]))
    assert values(pipeline.run(factor=np.int32([3, 3]))) == [3, 6]
    assert values(pipeline.run(x=np.int32([4, 5]))) == [12, 15]
    assert values(pipeline.run(x=np.int32([4, 5]), factor=np.int32([0, 1]))) == [0, 5]
    with pytest.raises(ValueError, match="NVIDIA DALI serialises are not read"):
        dali.Pipeline.deserialize(b"\x08\x02\x10\x04\xff")


def test_outputs_are_checked_against_what_is_declared():
    assert values(graph(lambda: (1, 2.0), output_dtype=[types.INT32, None], output_ndim=0).run()) == [1, 2.0]
    with pytest.raises(RuntimeError, match="'int32' for output 1, but the data's is 'float32'"):
        graph(lambda: (1, 2.0), output_dtype=types.INT32).run()
    with pytest.raises(RuntimeError, match="`output_ndim` is 3"):
        graph(lambda: fn.zeros(), output_ndim=3).run()
    with pytest.raises(ValueError, match="has 2 values, but the pipeline has 1"):
        graph(lambda: fn.zeros(), output_ndim=[0, 0]).build()


def test_a_fed_source_has_several_outputs():
    with dali.Pipeline(1) as pipeline:
        first, second = fn.external_source(num_outputs=2, name="pair", device="cpu")
        pipeline.set_outputs(first - second)
    pipeline.feed_input(first, [np.int32(5)])
    pipeline.feed_input("pair[1]", [np.int32(2)])
    assert values(pipeline.run()) == [3]


def test_a_function_with_no_output_runs_for_its_branch_alone():
    seen = []

    def define():
        number = fn.external_source([np.arange(4, dtype=np.int32)])
        if number > 1:
            fn.python_function(number, function=lambda it: seen.append(it.item()), num_outputs=0)
        return number

    assert values(graph(define, 4, enable_conditionals=True).run()) == [0, 1, 2, 3]
    assert sorted(seen) == [2, 3]


def test_do_not_convert_keeps_a_function_as_it_is():
    def define():
        @dali.pipeline.do_not_convert
        def branching(node):
            return 1 if node else 2

        return branching(fn.random.coin_flip())

    with pytest.raises(TypeError, match="not true or false"):
        graph(define, enable_conditionals=True)


def test_constants_may_share_memory_and_hold_filters():
    shared = np.zeros(3, np.int32)
    pipeline = graph(lambda: (types.Constant(shared, copy=False) + 0, types.Constant(shared) + 0))
    shared += 1
    assert values(pipeline.run()) == [[1, 1, 1], [0, 0, 0]]
    assert values(graph(lambda: fn.random.choice([types.INTERP_CUBIC])).run()) == [2]
    assert values(graph(lambda: fn.one_hot(1, num_classes=types.Constant(2))).run()) == [[0, 1]]
    assert values([dali.tensors.TensorList([np.uint8(7)]) * types.Constant(2).uint8()]) == [14]


def test_an_argument_of_the_call_replaces_that_of_the_object():
    assert values(graph(lambda: ops.Ones(shape=[1])(shape=[2])).run()) == [[1, 1]]
    assert pickle.loads(pickle.dumps(ops.experimental.decoders.Image(device="mixed"))).device == "mixed"


def test_eager_readers_give_epochs():
    eager = importlib.import_module("dali_rs.experimental.eager")
    reading = eager.readers.file(file_root=f"{RECORDS}/frames", batch_size=5)
    for _ in range(2):
        assert [values([labels]) for _, labels in reading] == [[[0]] * 5, [[1]] * 3]
    assert len(reading) == 2


def test_the_dynamic_mode():
    square, rows = dynamic.tensor([[1, 2], [3, 4]]), dynamic.batch([[1.0, 2.0], [3.0]], dynamic.float32)
    assert (np.asarray(square[:, ::-1] + 1).tolist(), square[1, 0].item(), square.nbytes) == ([[3, 2], [5, 4]], 3, 16)
    scaled = dynamic.math.max(rows * dynamic.tensor(2), 3)
    assert [np.asarray(row).tolist() for row in scaled] == [[3, 4], [6]]
    assert [it.item() for it in rows.slice[dynamic.batch([1, 0])].tensors] == [2, 3]
    assert rows.select([1]).shape == [(1,)]

    steps = dynamic.readers.File(file_root=f"{RECORDS}/frames").next_epoch(batch_size=4)
    sizes = dynamic.random.uniform(values=[5], batch_size=4)
    images = [dynamic.resize(dynamic.decoders.image(files), resize_x=sizes, resize_y=2) for files, _ in steps]
    assert torch.from_dlpack(dynamic.as_tensor(images[1])).shape == (4, 2, 5, 3)
    with dynamic.EvalMode.deferred, dynamic.EvalContext(num_threads=1):
        image = dynamic.flip(dynamic.imread(f"{IMAGES}/png_rgb.png")).evaluate()
    assert (image.shape, image.layout, image.dtype, str(image.device)) == ((32, 48, 3), "HWC", dynamic.uint8, "cpu")

    state = dynamic.random.RNG(7)
    first, second, again = (dynamic.random.normal(rng=it).item() for it in (state, state, state.clone()))
    assert second != first == again
    assert state() != state()


def test_jit_takes_torch_tensors_and_the_batches_of_its_instance():
    class Shifter:
        shift = 0

        @dali.jit
        def apply(self, data):
            return data + self.shift

    shifter = Shifter()
    for shift in ([10, 20], [30, 40]):
        shifter.shift = dali.tensors.TensorList(np.int32(shift))
        assert values([shifter.apply(torch.tensor([1, 2]))]) == [shift[0] + 1, shift[1] + 2]
    assert shifter.apply.cache_size() == 1


def test_the_proxy_runs_under_any_loader_and_after_one_that_was_left():
    from dali_rs.plugin.pytorch.experimental import proxy

    with proxy.DALIServer(graph(lambda: fn.external_source(name="a") - fn.external_source(name="b"), 2)) as server:
        items = [{"difference": server.proxy(np.int32(5 * n), b=np.int32(n)), "n": n} for n in range(6)]
        loader = proxy.DataLoader(server, items, batch_size=2)
        next(iter(loader))
        assert [step["difference"].tolist() for step in loader] == [[0, 4], [8, 12], [16, 20]]
        step = next(iter(torch.utils.data.DataLoader(items[4:], batch_size=2)))
        assert server.produce_data(step)["difference"].tolist() == [16, 20]


def test_jax():
    job = subprocess.run([sys.executable, ROOT / "dali-python/tests/jax_job.py"], capture_output=True, text=True)
    assert job.stdout == "done\n", job.stderr

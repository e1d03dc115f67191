import pickle
import runpy
import traceback
from pathlib import Path

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import Pipeline, _stubs, fn, ops, pipeline_def, types


@pipeline_def(batch_size=4, num_threads=2, device_id=None, exec_async=True)
def training(root, size=8):
    files, labels = fn.readers.file(file_root=root, random_shuffle=True, name="Reader", initial_fill=4096)
    images = fn.resize(fn.decoders.image_random_crop(files, output_type=types.RGB), size=[size, size])
    return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), dtype=types.FLOAT16, mean=128), labels


def of(*outputs, **settings):
    pipeline = Pipeline(**{"batch_size": 2, **settings})
    pipeline.set_outputs(*outputs)
    return pipeline


def values(pipeline):
    return [step[0].as_array().tolist() for step in pipeline]


def test_a_subclass_feeds_itself():
    class Counting(Pipeline):
        def define_graph(self):
            self.node, self.left = ops.ExternalSource()(), [1, 2]
            return self.node * 2

        def iter_setup(self):
            if not self.left:
                raise StopIteration
            self.feed_input(self.node, [np.int32(self.left.pop())])

    pipeline = Counting(1, 1, None)
    pipeline.schedule_run()
    assert [pipeline.share_outputs()[0].at(0), pipeline.run()[0].at(0)] == [4, 2]
    with pytest.raises(StopIteration):
        pipeline.run()


def test_readers_go_on_from_epoch_to_epoch(photos):
    pipeline = training(photos, size=6, seed=3)
    assert pipeline.epoch_size("Reader") == 11 and pipeline.class_names() == ["class0", "class1"]
    steps = [pipeline.run() for _ in range(6)]
    assert [len(images) for images, _ in steps] == [4, 4, 3] * 2
    images, labels = steps[0]
    assert (images.layout(), images.dtype, images.shape()[0]) == ("CHW", types.FLOAT16, (3, 6, 6))
    assert labels.at(0)[0] == int(Path(images[0].source_info()).stem) % 2
    assert len({sample.source_info() for images, _ in steps[3:] for sample in images}) == 11


def test_a_pickle_starts_afresh_and_a_checkpoint_goes_on(photos):
    pipeline = training(photos)
    first, saved, second = pipeline.run(), pipeline.checkpoint(), pipeline.run()
    dali.check_batch(pickle.loads(pickle.dumps(pipeline)).run()[0], first[0])
    dali.check_batch(training(photos, checkpoint=saved, num_threads=1).run()[0], second[0])
    with pytest.raises(dali.DaliError, match="`seed` was 0"):
        training(photos, checkpoint=saved, seed=1).build()


def test_every_kind_of_source():
    def by_sample(info):
        if info.idx_in_epoch == 3:
            raise StopIteration
        return np.array([info.epoch_idx, info.iteration, info.idx_in_batch]), np.float32(1)

    def generator():
        yield [np.array(1), np.array(2)]

    pipeline = of(*fn.external_source(by_sample, 2, batch=False, dtype=[types.INT64, types.FLOAT]))
    assert values(pipeline) == [[[0, 0, 0], [0, 0, 1]], [[0, 1, 0]]] and values(pipeline)[1] == [[1, 1, 0]]
    assert of(fn.external_source(lambda step: np.full(2, step + 5))).run()[0].at(1) == 5
    assert (
        of(fn.external_source(lambda at: np.full(2, at.epoch_idx), batch_info=True), start_epoch=7).run()[0].at(0) == 7
    )
    for cycle, second in [("raise", [[1, 2]]), (None, [])]:
        pipeline = of(fn.external_source(generator, cycle=cycle))
        assert [values(pipeline), values(pipeline)] == [[[1, 2]], second]
    pipeline = of(fn.external_source([np.arange(2)], cycle=True))
    assert [pipeline.run()[0].at(1) for _ in range(3)] == [1] * 3

    pipeline = of(fn.external_source(generator, cycle="raise"))
    for _ in range(2):
        pipeline.run()
        pytest.raises(StopIteration, pipeline.run)
        pytest.raises(StopIteration, pipeline.run)
        pipeline.reset()

    fed = of(fn.external_source(name="x", layout="W") * 2)
    assert fed.run(x=np.ones((2, 3), ">i2")[:, ::2])[0].as_array().tolist() == [[2, 2]] * 2
    with pytest.raises(dali.DaliError, match="feed it first"):
        fed.run()


def test_an_exception_arrives_at_its_batch_with_its_traceback():
    def failing(step):
        return np.full(2, 10 // (1 - step))

    pipeline = of(fn.external_source(failing))
    assert pipeline.run()[0].at(0) == 10
    with pytest.raises(ZeroDivisionError) as raised:
        pipeline.run()
    assert "in failing" in "".join(traceback.format_exception(raised.value)) and "batch 1" in raised.value.__notes__[0]
    assert pipeline.run()[0].at(0) == -10


def test_arithmetic_indexing_branches_and_python_functions():
    data, calls = np.arange(12, dtype=np.uint8).reshape(2, 2, 3), []
    x = fn.external_source([data], layout="HW")

    def split(sample):
        calls.append(sample[0, 0])
        return sample.T, sample.sum(dtype=np.int32)

    total = dali.if_else(x[0, 0] > 0, lambda: fn.python_function(x, function=split, num_outputs=2)[1], lambda: -1)
    outputs = of((np.float32(1) - x * 2) / 4, dali.math.max(x // 2, 3) % 4, x[1, 1:], x.shape(), total).run()
    expected = [(1 - data * 2.0) / 4, np.maximum(data // 2, 3) % 4, data[:, 1, 1:], [[2, 3]] * 2, [-1, 51]]
    for output, wanted in zip(outputs, expected, strict=True):
        dali.check_batch(output, wanted)
    assert calls == [6] and outputs[0].dtype == types.FLOAT


def test_a_python_function_takes_whole_batches(photos):
    def ranked(labels, files):
        labels[0][...] = 9
        return np.arange(len(labels)), [file[:2] for file in files]

    files, labels = fn.readers.file(file_root=photos)
    ranks, heads = fn.python_function(labels, files, function=ranked, num_outputs=2, batch_processing=True)
    *_, (ranks, heads, labels) = of(ranks, heads, labels, batch_size=4, last_batch="pad")
    assert ranks.as_array().tolist() == [0, 1, 2, 3] and labels.at(0) == 1
    assert heads.as_array().tolist() == [[0xFF, 0xD8]] * 4 and ranks.is_padding() == [False] * 3 + [True]
    short = fn.python_function(files, function=lambda files: files[:1], batch_processing=True)
    pytest.raises(dali.DaliError, of(short).run).match(r"(?s)python_function.*\[1\] samples")


def test_classes_chains_and_eager_calls_agree():
    images = [np.random.default_rng(size).integers(0, 255, (size, 9, 3), np.uint8) for size in (5, 7)]
    chain = ops.Compose([ops.Resize(size=4, interp_type=types.INTERP_CUBIC), ops.GaussianBlur(sigma=1)])

    class Old(Pipeline):
        def define_graph(self):
            return chain(ops.ExternalSource([images], layout="HWC")()), ops.random.Uniform()()

    blurred, drawn = Old(2, 1, None, seed=5).run()
    dali.check_batch(blurred, chain(dali.tensors.TensorList(images, "HWC")), expected_layout="HWC")
    dali.check_batch(blurred, dali.eager.gaussian_blur(dali.eager.resize(images, size=4, interp_type="cubic"), sigma=1))
    dali.check_batch(drawn, dali.eager.rng_state(5).random.uniform(batch_size=2))


def test_mistakes_and_what_is_not_supported_say_so():
    x = fn.external_source([np.zeros((2, 3))])
    with pytest.raises(dali.DaliError, match="sigma"):
        fn.gaussian_blur(x, sigmas=1)
    with pytest.raises(dali.DaliError, match=r"(?s)test_pipeline.py:\d+.*sample 0.*`sigma` has 2 values") as raised:
        of(fn.gaussian_blur(x, sigma=[1, 2])).run()
    assert raised.value.kind == "Argument"
    pytest.raises(AttributeError, lambda: fn.readers.hdf5).match("not supported")
    pytest.raises(TypeError, bool, x).match("if_else")


def test_features_of_records_come_in_a_dict():
    features = {
        "image/encoded": dali.tfrecord.FixedLenFeature((), dali.tfrecord.string, ""),
        "image/label": dali.tfrecord.FixedLenFeature([1], dali.tfrecord.int64, -1),
        "image/boxes": dali.tfrecord.VarLenFeature([4], dali.tfrecord.float32, 0.0),
    }
    read = fn.readers.tfrecord(
        path=Path(__file__).parents[2] / "dali-ops/tests/records/tfrecord/0.tfrecord", features=features
    )
    images, labels, boxes = of(
        fn.decoders.image(read["image/encoded"]), read["image/label"], read["image/boxes"], batch_size=3
    ).run()
    assert (images.shape()[0], labels.as_array().tolist(), boxes.shape()[2]) == ((4, 6, 3), [[-1], [0], [1]], (2, 4))


def test_the_number_of_outputs_may_follow_the_inputs():
    boxes = types.Constant([[0.1, 0.1, 0.9, 0.9]])
    assert [len(fn.random_bbox_crop(*inputs, bbox_layout="xyXY")) for inputs in ([boxes], [boxes, [1]])] == [3, 4]


def test_the_manual_s_examples_run(photos, monkeypatch):
    def names_in(name):
        page = (Path(__file__).parents[2] / "docs" / name).read_text()
        Path("manual.py").write_text("".join(block.split("```")[0] for block in page.split("```python")[1:]))
        return runpy.run_path("manual.py")

    monkeypatch.chdir(photos.rename(photos.with_name("train")).parent)
    names = names_in("python.md")
    assert names["images"].shape == (11, 3, 224, 224) and len(names["flipped"]) == 8
    names = names_in("from-torchvision.md")
    assert names["images"].shape == (11, 3, 224, 224) and names["pictures"].shape() == [(3, 64, 64)] * 4
    assert names_in("../README.md")["images"].shape == (11, 3, 224, 224)
    names = names_in("training.md")
    assert names["images"].shape == (3, 3, 64, 64) and names["trainer"].global_step == 6


def test_bad_samples_are_skipped_on_request(photos):
    (photos / "class0/00.jpg").write_bytes(b"")
    skipped = []
    assert sum(len(images) for images, _ in training(photos, max_bad_samples=1, on_skip=skipped.append)) == 10
    assert len(skipped) == 1 and "00.jpg" in skipped[0]


def test_operators_have_documentation_and_current_stubs():
    assert "sigma (number or list; per sample)" in fn.gaussian_blur.__doc__ and ops.readers.File.__doc__
    for name, text in _stubs.stubs().items():
        assert set(text.splitlines()) <= set(Path(dali.__file__).with_name(name).read_text().splitlines()), name


def test_check_batch_finds_differences():
    ones = [np.ones(4)]
    dali.check_batch([np.array([np.nan, 1])], [np.array([np.nan, 2])], max_allowed_error=1)
    for other, options in [([np.ones(3)], {}), (ones * 2, {}), ([ones[0] + 1e-9], {}), ([ones[0] + 1], {"eps": 0.5})]:
        pytest.raises(AssertionError, dali.check_batch, ones, other, **options)
    pytest.raises(AssertionError, dali.check_batch, ones, [ones[0] * np.nan], max_allowed_error=9)


def test_a_tfrecord_feature_that_no_record_has_is_reported(capfd):
    features = {name: dali.tfrecord.FixedLenFeature([], dali.tfrecord.int64, -1) for name in ("image/label", "labl")}
    path = Path(__file__).parents[2] / "dali-ops/tests/records/tfrecord/0.tfrecord"
    with dali.Pipeline(4, 1, None) as pipeline:
        pipeline.set_outputs(fn.readers.tfrecord(path=path, features=features)["labl"])
    pipeline.run()
    pipeline.run()
    warnings = capfd.readouterr().err
    assert 'has the feature "labl"' in warnings and "image/label" not in warnings


def test_an_empty_image_of_absurd_extents_takes_no_memory():
    with dali.eager.limits(max_sample_bytes=1 << 22):
        assert np.asarray(dali.eager.crop_mirror_normalize(np.empty((0, 1, 1 << 20), np.uint8))).size == 0
    with pytest.raises(dali.DaliError, match=r"shape \[268435456, 0, 268435456\] is over the limit"):
        dali.eager.crop_mirror_normalize(np.empty((0, 1 << 28, 1 << 28), np.uint8))

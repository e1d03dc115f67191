"""Whole programs, each in one of the styles of DALI's API."""

import functools
import math
from collections.abc import Iterable

import numpy as np

from compat.harness import IMAGES, arrays, part, picture, program, run

FILES = [f"{IMAGES}/{name}" for name in ("jpeg_baseline_420.jpg", "png_rgb.png", "jpeg_progressive_444.jpg")]


def counting(dali):
    return dali.fn.external_source(lambda info: np.int32(info.idx_in_epoch), batch=False)


@program(most=0.02, mean=0.004)
def a_subclass_with_old_names(dali):
    ops, types = dali.ops, dali.types

    class Validation(dali.pipeline.Pipeline):
        def __init__(self):
            super().__init__(3, 2, None, 12, False, 1, False)
            self.input, self.coin = ops.FileReader(files=FILES), ops.CoinFlip(probability=1.0)
            self.decode = ops.ImageDecoder(device="cpu", output_type=types.RGB)
            self.resize = ops.Resize(resize_shorter=20, image_type=types.RGB)
            self.normalize = ops.CropMirrorNormalize(
                output_dtype=types.FLOAT, output_layout=types.NCHW, crop=(16, 16), std=60.0
            )

        def define_graph(self):
            files, labels = self.input(name="Reader")
            images = self.resize(self.decode(files))
            assert self.decode.device == "cpu" and dali.Pipeline.current() is self
            return [self.normalize(images, mirror=self.coin()), labels, ops.Shapes(type=types.INT32)(images)]

    pipeline = Validation()
    pipeline.start_py_workers()
    pipeline.build()
    pipeline.schedule_run()
    yield from arrays(pipeline.share_outputs())
    pipeline.release_outputs()
    yield [int(value) for _, value in sorted(pipeline.reader_meta("Reader").items())] + [pipeline.num_outputs]


@program(most=1)
def a_served_model(dali):
    @part(dali, "plugin.triton").autoserialize
    @dali.pipeline_def(batch_size=4, num_threads=1, device_id=None, output_dtype=dali.types.UINT8, output_ndim=[3])
    def model():
        files = dali.fn.external_source(name="FILES", dtype=dali.types.UINT8)
        width = dali.fn.external_source(name="WIDTH")
        return dali.fn.resize(dali.fn.decoders.image(files), resize_x=width, resize_y=8)

    first = dali.Pipeline.deserialize(model().serialize(), num_threads=1, device_id=None, prefetch_queue_depth=1)
    second = dali.Pipeline(4, 1, None, prefetch_queue_depth=1)
    second.deserialize_and_build(model().serialize())
    for pipeline in (first, second):
        for names in (FILES[:2], FILES[1:]):
            pipeline.feed_input("WIDTH", np.float32([5, 7]))
            pipeline.feed_input("FILES", [np.fromfile(name, np.uint8) for name in names])
            yield from arrays(pipeline.run())


@program()
def transforms_as_objects(dali):
    class Sometimes:
        def __init__(self, period, transform):
            self.period, self.transform = period, transform

        def __call__(self, number):
            if self.is_due(number):
                return self.transform(number)
            return number

        def is_due(self, number):
            return not number - number // self.period * self.period

    @dali.pipeline.do_not_convert
    def plain(number, factor):
        return number * factor if factor else number

    def define():
        number = counting(dali)
        for transform in [Sometimes(2, functools.partial(plain, factor=3)), Sometimes(3, lambda it: it + 100)]:
            number = transform(number)
        return number

    return run(dali, define, 8, enable_conditionals=True)


@program()
def a_permutation_in_a_branch(dali):
    def define():
        number = counting(dali)
        if number > 4:
            number = dali.fn.permute_batch(number, indices=dali.fn.batch_permutation(no_fixed_points=True))
        return number

    return run(dali, define, 7, enable_conditionals=True)


@program(most=1)
def each_standard_augmentation(dali):
    standard, core = part(dali, "auto_aug.augmentations"), part(dali, "auto_aug.core")
    names = """shear_x shear_y translate_x translate_y translate_x_no_shape rotate brightness contrast color sharpness
    posterize solarize solarize_add invert equalize auto_contrast identity""".split()

    def define():
        number, image = counting(dali), picture(dali, 12, 14)
        bins = {"magnitude_bin": core.signed_bin(number * 7 + 1, random_sign=number), "num_magnitude_bins": 31}
        return [getattr(standard, name)(image, shape=(12, 14), **bins) for name in names]

    return run(dali, define, 2, enable_conditionals=True)


@program(most=0.04)
def policies_of_ones_own(dali):
    core = part(dali, "auto_aug.core")

    def marking(place, **settings):
        def mark(data, magnitude, unit=1):
            return data + dali.fn.one_hot(
                dali.fn.cast(magnitude * unit + place, dtype=dali.types.INT32), num_classes=12
            )

        return core.augmentation(mark, name=f"mark_{place}", **settings)

    marks = [marking(2, mag_range=(0, 2), randomly_negate=True), marking(6, mag_range=np.float32([0, 3, 5]))]
    policy = core.Policy("own", 3, [[(marks[0], 0.5, 1), (marks[1], 0.9, 2)], [(marks[1], 0.3, 0)], []])
    for apply in [
        lambda data: part(dali, "auto_aug.rand_augment").apply_rand_augment(marks, data, 2, 1, 3, unit=1),
        lambda data: part(dali, "auto_aug.trivial_augment").apply_trivial_augment(marks, data, 3),
        lambda data: part(dali, "auto_aug.auto_augment").apply_auto_augment(policy, data),
        lambda data: core.select([lambda it: it + 1, lambda it: it], counting(dali) & 1, data),
    ]:
        marked = run(
            dali, lambda it=apply: it(dali.types.Constant(np.zeros(12, np.float32))), 4000, enable_conditionals=True
        )
        yield np.mean(marked, 0)


@program(most=4)
def standard_policies(dali):
    automatic, rand, trivial = (part(dali, f"auto_aug.{name}_augment") for name in ("auto", "rand", "trivial"))
    for apply in [
        *(functools.partial(automatic.auto_augment, policy_name=it) for it in ("image_net", "svhn", "reduced_cifar10")),
        functools.partial(automatic.auto_augment_image_net, shape=[8, 8], fill_value=None),
        functools.partial(rand.rand_augment, n=2, m=20, shape=[8, 8], excluded=["color"]),
        functools.partial(rand.rand_augment, n=1, m=3, monotonic_mag=False, max_translate_abs=(2, 5)),
        trivial.trivial_augment_wide,
    ]:
        images = run(dali, lambda it=apply: it(picture(dali, 8, 8)), 5000, enable_conditionals=True)
        yield [np.mean(images, (0, 2)), np.std(images, (0, 2))]


@program(most=1e-5)
def lists_constants_and_arrays(dali):
    def define():
        fn, types, image = dali.fn, dali.types, picture(dali, 2, 3)
        assert not isinstance(image, Iterable) and isinstance(image, dali.data_node.DataNode)
        flipped = fn.flip([image, image // types.Constant(2).uint8()], vertical=types.Constant(1))
        named = types.Constant([1.5, 2], layout=None, name="named")
        mean = np.float32([[[1]], [[200]]])
        return (
            *flipped,
            image * types.Constant(0.5).float64(),
            named,
            fn.normalize(image, mean=mean, stddev=3.0, axes=[1, 2]),
        )

    return run(dali, define)


@program()
def functions_in_python(dali):
    import torch

    seen, pytorch = [], part(dali, "plugin.pytorch")

    def doubled(capsules):
        return [torch.utils.dlpack.to_dlpack(torch.utils.dlpack.from_dlpack(it) * 2) for it in capsules]

    def define():
        number = dali.fn.stack(counting(dali))
        dali.fn.python_function(number, function=lambda it: seen.append(it.item()), num_outputs=0)
        return (
            pytorch.TorchPythonFunction(lambda it: it.repeat(2))(number),
            pytorch.fn.torch_python_function(number, function=lambda it: (it, -it), num_outputs=2)[1],
            dali.fn.dl_tensor_python_function(number, function=doubled),
            dali.fn.python_function(function=lambda: np.float32([7])),
        )

    yield from run(dali, define, 3, exec_async=False, exec_pipelined=False)
    yield sorted(seen)[:3]


@program()
def tensor_members(dali):
    tensor = dali.backend.TensorCPU(np.float32([[[1], [2]]]), "HWC")
    yield [tensor.squeeze(), tensor.squeeze(), tensor.get_property("layout") == "W"]
    tensor.reinterpret(dali.types.INT32)
    batch = part(dali, "backend_impl").TensorListCPU.broadcast(tensor, 2)
    batch.set_layout("C")
    yield from [np.array(tensor), *arrays([batch]), [batch.ndim(), batch.layout() == "C", int(batch.dtype)]]
    yield np.array(dali.tensors.TensorListCPU(np.arange(6).reshape(2, 3)).as_reshaped_tensor([3, 2]))


@program()
def iterators_and_their_subclasses(dali):
    import torch

    pytorch = part(dali, "plugin.pytorch")

    class Wrapper(pytorch.DALIGenericIterator):
        def __len__(self):
            drops = self._last_batch_policy == pytorch.LastBatchPolicy.DROP
            return math.ceil((self._size_no_pad // self._shards_num if drops else self._size) / self.batch_size)

        def __next__(self):
            return super().__next__()[0]["label"]

    @dali.pipeline_def(batch_size=2, num_threads=1, device_id=None)
    def labelled(is_ragged=True):
        files, labels = dali.fn.readers.file(files=FILES * 3, num_shards=2, shard_id=1, pad_last_batch=True, name="R")
        return dali.fn.ones(shape=labels if is_ragged else [2]), labels

    wrapper = Wrapper(labelled(False), ["ones", "label"], reader_name="R", auto_reset=True)
    yield [
        len(wrapper),
        wrapper._reader_name == "R",
        wrapper._num_gpus,
        len(wrapper._pipes),
        *wrapper._shard_sizes_per_gpu,
    ]
    yield torch.cat(list(wrapper))

    tags = [pytorch.DALIRaggedIterator.SPARSE_LIST_TAG, pytorch.DALIRaggedIterator.DENSE_TAG]
    for first in (tags[0], pytorch.DALIRaggedIterator.SPARSE_COO_TAG):
        [step] = next(
            pytorch.DALIRaggedIterator(labelled(), ["ones", "label"], reader_name="R", output_types=[first, tags[1]])
        )
        yield from [*step["ones"], step["label"]] if first == tags[0] else [step["ones"].to_dense()]

    target = torch.empty((2, 1), dtype=pytorch.to_torch_type[dali.types.INT32])
    yield pytorch.feed_ndarray(labelled(False).run()[1].as_tensor(), target)


@program(most=1)
def a_pipeline_as_a_transform(dali):
    proxy = part(dali, "plugin.pytorch.experimental.proxy")

    @dali.pipeline_def(batch_size=2, num_threads=1, device_id=None)
    def transform():
        files = dali.fn.io.file.read(dali.fn.external_source(name="paths", no_copy=True))
        images = dali.fn.resize(dali.fn.decoders.image(files), size=[6, 6])
        return images, dali.fn.flip(images)

    class Paths:
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return server.proxy(np.frombuffer(FILES[index % 3].encode(), np.int8)), index

    with proxy.DALIServer(transform()) as server:
        steps = list(proxy.DataLoader(server, Paths(), batch_size=2, num_workers=2))
    for images, indices in steps:
        yield from [*images, indices]

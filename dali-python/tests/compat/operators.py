"""Single operators. A random one is compared by how often each result comes."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np

from compat.harness import IMAGES, RECORDS, picture, program, run

BOXES = np.array([[0.1, 0.1, 0.4, 0.5], [0.5, 0.5, 0.9, 0.8], [0.7, 0, 1, 0.2]], np.float32)
LABELS = np.array([3, 4, 5], np.int32)
MASK = np.array([[1, 0, 0, 2, 2], [0, 1, 0, 2, 0], [0, 0, 0, 2, 2], [1, 1, 1, 0, 3]], np.int32)


def node(dali, value, layout=""):
    return dali.types.Constant(np.asarray(value), layout=layout, device="cpu")


def shares(dali, define, bound=6):
    """For each output and element, how often each whole number from 0 comes."""
    samples = run(dali, define, 4000)
    outputs = [np.reshape(samples[start : start + 4000], (4000, -1)) for start in range(0, len(samples), 4000)]
    return [[(output == value).mean(0) for value in range(bound)] for output in outputs] + [samples[0] * 0]


@program(most=0.04)
def random_objects(dali):
    for arguments in [
        {"output_class": True},
        {"format": "box", "ignore_class": True},
        {"format": "start_end", "classes": [1, 3], "class_weights": [3.0, 1.0], "foreground_prob": 0.7},
        {"k_largest": 1, "threshold": [1, 2], "cache_objects": True},
        {"background": 2, "class_weights": [0.0, 1.0, 2.0], "output_class": True},
    ]:
        yield from shares(dali, lambda it=arguments: dali.fn.segmentation.random_object_bbox(node(dali, MASK), **it))


@program(most=0.04)
def random_pixels_and_windows(dali):
    for arguments in [{}, {"foreground": 1, "value": 2}, {"foreground": 1, "threshold": 1.0}]:
        yield from shares(dali, lambda it=arguments: dali.fn.segmentation.random_mask_pixel(node(dali, MASK), **it))
    window = {"crop_shape": [3, 2], "roi_start": [1, 0], "roi_shape": [1, 5]}
    yield from shares(dali, lambda: dali.fn.roi_random_crop(node(dali, MASK), **window))
    yield from shares(dali, lambda: dali.fn.roi_random_crop(**window))
    yield from shares(dali, lambda: [it // 100 for it in dali.fn.random_crop_generator(node(dali, [500, 400, 3]))])


@program(most=0.04)
def ssd_crops(dali):
    samples = run(dali, lambda: dali.fn.ssd_random_crop(picture(dali), node(dali, BOXES), node(dali, LABELS)), 4000)
    images, boxes, labels = (samples[start : start + 4000] for start in (0, 4000, 8000))
    yield np.histogram([image.size / (21 * 26 * 3) for image in images], 5, (0, 1))[0] / 4000
    yield np.concatenate(boxes).mean(0)
    yield np.bincount(np.concatenate(labels)) / 4000


@program(most=2e-5)
def boxes(dali):
    def define():
        fn, boxes, labels = dali.fn, node(dali, BOXES), node(dali, LABELS)
        anchors = [0.1, 0.1, 0.4, 0.4, 0.5, 0.4, 1, 1, 0, 0, 0.05, 0.05, 0.1, 0.1, 0.45, 0.5]
        outputs = fn.box_encoder(boxes, labels, anchors=anchors)
        outputs += fn.box_encoder(boxes, labels, anchors=anchors, offset=True, scale=300, stds=[0.1, 0.1, 0.2, 0.2])
        outputs += [fn.bbox_paste(boxes, ratio=2.5, paste_x=0.2, ltrb=ltrb) for ltrb in (False, True)]
        for angle in (30.0, -110.0):
            for rest in [{}, {"keep_size": True}, {"mode": "fixed"}, {"mode": "halfway"}, {"size": [50, 70]}]:
                outputs += fn.bbox_rotate(boxes, labels, angle=angle, input_shape=[60, 80], **rest)
        outputs += [
            fn.bbox_rotate(boxes * 0.5, angle=10.0, input_shape=[60, 80], shape_layout="WH", bbox_layout="xyWH")
        ]
        polygons, vertices = np.int32([[0, 0, 1], [1, 1, 2], [2, 2, 3]]), node(dali, BOXES)
        return outputs + fn.segmentation.select_masks(np.int32([2, 0]), polygons, vertices, reindex_masks=True)

    return run(dali, define)


@program(most=1)
def distortions(dali):
    def define():
        image, waves = picture(dali), {"ampl_x": 2.0, "freq_x": 0.3, "freq_y": 0.2, "phase_y": 0.1, "fill_value": 9.0}
        filters = (dali.types.INTERP_NN, dali.types.INTERP_LINEAR)
        outputs = [dali.fn.water(image, interp_type=it, **waves) for it in filters]
        return [
            *outputs,
            *(dali.fn.sphere(image, interp_type=it) for it in filters),
            dali.fn.sphere(image, mask=node(dali, np.int32(0))),
        ]

    return run(dali, define)


@program(most=4, mean=0.25)
def jpeg_artefacts(dali):
    cases = [(21, 26, 5), (32, 16, 50), (17, 35, 90)]
    return run(
        dali, lambda: [dali.fn.jpeg_compression_distortion(picture(dali, *it[:2]), quality=it[2]) for it in cases]
    )


@program(most=1)
def mosaics(dali):
    def define():
        raw = np.random.default_rng(0).integers(0, 256, (6, 8))
        return [
            dali.fn.experimental.debayer(node(dali, raw.astype(dtype), "HW"), blue_position=place, algorithm=algorithm)
            for dtype, place in [(np.uint8, [0, 0]), (np.uint8, [0, 1]), (np.uint16, [1, 0]), (np.uint8, [1, 1])]
            for algorithm in ("bilinear_ocv", "edgeaware_ocv", "gray_ocv")
        ]

    return run(dali, define)


@program(most=2e-3)
def tensor_resizes_and_spectra(dali):
    def define():
        data, resize = (
            node(dali, np.random.default_rng(0).random((3, 6, 10, 2), np.float32), "FHWC"),
            dali.fn.experimental.tensor_resize,
        )
        return [
            resize(data, scales=[0.55], axes=[2], alignment=[0.0]),
            resize(data, sizes=[5, 4.4], axis_names="FH", size_rounding="ceil"),
            resize(data, scales=[1, 1.5, -0.5, 2], antialias=False),
            resize(data, scales=[2.0], axes=[-2], roi_start=[2], roi_end=[7], interp_type=dali.types.INTERP_CUBIC),
            dali.fn.power_spectrum(data[0], axis=1, nfft=16),
            dali.fn.power_spectrum(data[0, :, :, 0], axis=0, power=1),
        ]

    return run(dali, define)


@program()
def fills_and_properties(dali):
    def define():
        fn, image = dali.fn, picture(dali, 2, 3)
        outputs = [fn.full(LABELS, shape=[2, 3]), fn.full_like(image, node(dali, 7)), fn.ones(shape=[2]), fn.zeros()]
        outputs += [fn.zeros_like(image), fn.ones_like(image, dtype=dali.types.FLOAT), image.property("layout")]
        return [*outputs, fn.constant(idata=[4], shape=[2, 1]), fn.constant(fdata=[1, 2])]

    return run(dali, define)


@program()
def files_as_bytes(dali):
    name = np.frombuffer(f"{IMAGES}/png_rgb.png".encode(), np.uint8)
    return run(dali, lambda: dali.fn.io.file.read(node(dali, name)))


@program()
def dumped_images(dali):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run(dali, lambda: dali.fn.dump_image(picture(dali, 2, 3), suffix="s"), prefetch_queue_depth=1)
        yield np.frombuffer(Path("0-s-0.ppm").read_bytes(), np.uint8)


@program()
def record_readers(dali):
    readers = dali.fn.readers
    yield from run(
        dali, lambda: readers.mxnet(path=f"{RECORDS}/mxnet/train.rec", index_path=f"{RECORDS}/mxnet/train.idx"), 4
    )
    yield from run(dali, lambda: readers.caffe2(path=f"{RECORDS}/caffe2/encoded"), 3)
    for arguments in [{"label_type": 2, "additional_inputs": 1}, {"label_type": 4}]:
        yield from run(dali, lambda it=arguments: readers.caffe2(path=f"{RECORDS}/caffe2/raw", num_labels=5, **it), 2)
    yield from run(
        dali, lambda: readers.sequence(file_root=f"{RECORDS}/frames", sequence_length=2, stride=2, step=2), 3
    )

    def regions():
        start = dali.fn.external_source(lambda info: np.int32([info.idx_in_batch]), batch=False)
        return readers.numpy(files=[f"{RECORDS}/numpy/plain.npy"] * 3, roi_axes=[1], roi_start=start, roi_shape=[2])

    yield from run(dali, regions, 3)


@program(most=1e-6)
def speech_manifests(dali):
    with contextlib.chdir(f"{RECORDS}/nemo"):
        for size, rest in [
            (3, {"read_idxs": True}),
            (2, {"downmix": False, "dtype": dali.types.INT16, "max_duration": 0.1}),
        ]:
            yield from run(
                dali, lambda it=rest: dali.fn.readers.nemo_asr(manifest_filepaths=["manifest.json"], **it), size
            )


@program(most=1e-6)
def saved_annotations(dali):
    """Each library writes the same files, so each reads the other's."""
    root = {"file_root": f"{RECORDS}/coco"}
    for outputs, form in [({"polygon_masks": True, "image_ids": True}, {"ltrb": True, "ratio": True}), ({}, {})]:
        with tempfile.TemporaryDirectory() as folder:
            saving = {
                "annotations_file": f"{RECORDS}/coco/instances.json",
                "dump_meta_files": True,
                "dump_meta_files_path": folder,
            }
            run(dali, lambda all=root | saving | outputs | form: dali.fn.readers.coco(**all))
            yield from run(
                dali, lambda all=root | outputs: dali.fn.readers.coco(preprocessed_annotations=folder, **all), 4
            )
            for path in sorted(Path(folder).iterdir()):
                data = path.read_bytes()
                yield np.frombuffer(data, np.float32 if path.stem in ("boxes", "vertices") else np.uint8)


@program(most=1e-4)
def wide_laplacian(dali):
    edges = {"window_size": 25, "normalized_kernel": True, "dtype": dali.types.FLOAT}
    return run(dali, lambda: dali.fn.laplacian(picture(dali, 30, 30), **edges))

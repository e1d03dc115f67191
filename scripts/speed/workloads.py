"""The work to time. Each graph is a function of the package, so DALI and dali-rs run the same code."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
MATRIX = [0.9, 0.2, -10.0, -0.2, 0.9, 70.0]


@dataclass
class Workload:
    #: Takes the package, and a node for each of `inputs`.
    graph: Callable[..., Any]
    inputs: list[list[Any]] = field(default_factory=list)
    #: The same work on one sample of the first input.
    opencv: Callable[[Any], Any] | None = None
    branches: bool = False

    def pipeline(self, dali: Any, threads: int, batch_size: int | None = None) -> Any:
        size = batch_size or (len(self.inputs[0]) if self.inputs else 64)
        # DALI's policies need its conditionals, and its readers always run on into the next epoch.
        own = {"continuous": True} if dali.__name__ == "dali_rs" else {"enable_conditionals": self.branches}

        def define() -> tuple[Any, ...]:
            sources = []
            for samples in self.inputs:
                layout = "HWC" if samples[0].ndim == 3 else ""
                batch = dali.tensors.TensorListCPU([dali.tensors.TensorCPU(it, layout) for it in samples], layout)
                sources.append(dali.fn.external_source([batch], cycle=True, no_copy=True, layout=layout))
            outputs = self.graph(dali, *sources)
            return outputs if isinstance(outputs, tuple) else (outputs,)

        return dali.pipeline_def(batch_size=size, num_threads=threads, device_id=None, seed=1, **own)(define)()


def train(dali: Any, folder: Path, augment: bool = False, **decoding: Any) -> Any:
    fn = dali.fn
    files, labels = fn.readers.file(file_root=str(folder), random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(files, **decoding), size=[224, 224])
    if augment and dali.__name__ == "dali_rs":
        images = fn.rand_augment(images)
    elif augment:
        policy = importlib.import_module("nvidia.dali.auto_aug.rand_augment")
        images = policy.rand_augment(images, n=2, m=9, shape=[224, 224], interp_type=dali.types.INTERP_NN)
    return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), mean=MEAN, std=STD), labels


def validate(dali: Any, folder: Path) -> Any:
    files, labels = dali.fn.readers.file(file_root=str(folder))
    images = dali.fn.resize(dali.fn.decoders.image(files), resize_shorter=256)
    return dali.fn.crop_mirror_normalize(images, crop=[224, 224], mean=MEAN, std=STD), labels


def chain(dali: Any, images: Any, labels: Any) -> Any:
    fn = dali.fn
    sigma, order = fn.random.uniform(range=[0.5, 2.0]), fn.batch_permutation()
    soft = fn.gaussian_blur(fn.resize(images, size=[224, 224]), sigma=sigma, dtype=dali.types.FLOAT)
    results = fn.cat(soft, fn.laplacian(soft), axis_name="C"), fn.one_hot(labels, num_classes=1000)
    return tuple(fn.permute_batch(result, indices=order) for result in results)


def workloads(folder: Path) -> dict[str, Workload]:
    import cv2

    found = (cv2.imread(str(path)) for path in sorted(folder.rglob("*"))[:200] if path.is_file())
    originals = [image for image in found if image is not None]
    photos, small = (
        [cv2.resize(originals[at % len(originals)], size) for at in range(32)] for size in [(640, 480), (224, 224)]
    )
    floats, labels = [photo.astype(np.float32) for photo in photos], [np.array(at, np.int32) for at in range(256)]
    mixing = np.array([[1.1, 0.2, -0.3], [-0.2, 1.0, 0.2], [0.4, -0.6, 1.2]], np.float32)
    table, turn = np.arange(256, dtype=np.uint8)[::-1].copy(), cv2.getRotationMatrix2D((319.5, 239.5), 20, 1)

    def single(name: str, samples: list[Any], opencv: Any = None, **arguments: Any) -> Workload:
        def graph(dali: Any, node: Any) -> Any:
            named = {key: getattr(dali.types, value) for key, value in arguments.items() if isinstance(value, str)}
            return getattr(dali.fn, name)(node, **(arguments | named))

        return Workload(graph, [samples], opencv)

    def blur(samples: list[Any], window: int, sigma: float) -> Workload:
        return single("gaussian_blur", samples, lambda it: cv2.GaussianBlur(it, (window, window), sigma), sigma=sigma)

    def laplacian(size: int) -> Workload:
        return single(
            "laplacian", photos, lambda it: cv2.Laplacian(it, cv2.CV_32F, ksize=size), window_size=size, dtype="FLOAT"
        )

    def warp(image: Any) -> Any:
        return cv2.warpAffine(
            image, np.reshape(MATRIX, (2, 3)), (640, 480), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )

    tiny = [cv2.resize(photo, (32, 32)) for photo in photos] * 8
    return {
        "train": Workload(functools.partial(train, folder=folder)),
        "randaugment": Workload(functools.partial(train, folder=folder, augment=True), branches=True),
        "validate": Workload(functools.partial(validate, folder=folder)),
        "chain": Workload(chain, [photos, labels[:32]]),
        "tiny": single("crop_mirror_normalize", tiny, crop=[28, 28], mean=MEAN, std=STD),
        "blur-7": blur(photos, 7, 1.0),
        "blur-19": blur(photos, 19, 3.0),
        "blur-float": blur(floats, 7, 1.0),
        "laplacian-3": laplacian(3),
        "laplacian-5": laplacian(5),
        "resize-down": single("resize", photos, size=[224, 224]),
        "resize-lanczos": single("resize", photos, size=[224, 224], interp_type="INTERP_LANCZOS3"),
        "resize-up": single("resize", small, lambda it: cv2.resize(it, (512, 512)), size=[512, 512]),
        "normalize": single("crop_mirror_normalize", small, mean=MEAN, std=STD),
        "cat-channels": Workload(lambda dali, x: dali.fn.cat(x, x, axis_name="C"), [photos]),
        "one-hot": single("one_hot", labels, num_classes=1000),
        "arithmetic": Workload(lambda dali, x: dali.math.max((x * 0.5 + 1.0) * 3.0 - 2.0, 0.0), [floats]),
        "warp": single("warp_affine", photos, warp, matrix=MATRIX, fill_value=0),
        "rotate": single(
            "rotate", photos, lambda it: cv2.warpAffine(it, turn, (640, 480)), angle=20, keep_size=True, fill_value=0
        ),
        "brightness": single(
            "brightness_contrast",
            photos,
            lambda it: cv2.convertScaleAbs(it, None, 0.96, 30.72),
            brightness=1.2,
            contrast=0.8,
        ),
        "color-twist": single("color_twist", photos, lambda it: cv2.transform(it, mixing), hue=20, saturation=1.3),
        "to-gray": single(
            "color_space_conversion",
            photos,
            lambda it: cv2.cvtColor(it, cv2.COLOR_RGB2GRAY),
            image_type="RGB",
            output_type="GRAY",
        ),
        "lookup": single(
            "lookup_table",
            photos,
            lambda it: cv2.LUT(it, table),
            keys=list(range(256)),
            values=table.tolist(),
            dtype="UINT8",
        ),
    }

"""Times single eager calls on one photograph and one thread, beside the fastest of five libraries."""

import os
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")

import albumentations
import cv2
import kornia_rs
import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as vision
from workloads import MEAN, STD

import dali_rs

WIDTH, HEIGHT, ROUNDS, SECONDS = 500, 375, 15, 0.01
Calls = dict[str, Callable[[], object]]


def transforms(image: Any) -> dict[str, Calls]:
    """Each library has the image in its own type, and gives a new, dense one."""
    ours, size, kornia = dali_rs.eager.rng_state(1, arrays=True), (WIDTH, HEIGHT), kornia_rs.imgproc
    pillow, pixels = Image.fromarray(image), torch.from_numpy(image).permute(2, 0, 1)
    planes = pixels.contiguous()
    found: dict[str, Calls] = {}

    def add(name: str, operator: Any, *inputs: Any, **arguments: Any) -> Callable[..., None]:
        found[name] = {"dali-rs": partial(operator, image, *inputs, **arguments)}
        return found[name].update

    def albumentation(name: str, **arguments: Any) -> Callable[[], object]:
        return partial(getattr(albumentations, name)(p=1, **arguments), image=image)

    def erased() -> None:
        image.copy()[100:250, 100:300] = 0

    add("Flip across", ours.flip)(OpenCV=partial(cv2.flip, image, 1), torchvision=partial(vision.hflip, planes))
    add("Flip down", ours.flip, horizontal=False, vertical=True)(OpenCV=partial(cv2.flip, image, 0))
    add("Crop to 224", ours.crop, crop=[224, 224])(
        NumPy=image[76:300, 138:362].copy, kornia=partial(kornia.crop, image, 138, 76, 224, 224)
    )
    add("Pad by 10", ours.crop, crop=[HEIGHT + 20, WIDTH + 20], out_of_bounds_policy="pad")(
        OpenCV=partial(cv2.copyMakeBorder, image, *[10] * 4, cv2.BORDER_CONSTANT)
    )
    add("Erase", ours.erase, anchor=[100, 100], shape=[150, 200], axis_names="HW")(NumPy=erased)
    add("Transpose", ours.transpose, perm=[1, 0, 2])(OpenCV=partial(cv2.transpose, image))
    add("Quarter turn", ours.rotate, angle=90)(OpenCV=partial(cv2.rotate, image, cv2.ROTATE_90_COUNTERCLOCKWISE))
    add("Nearest resize to 224", ours.resize, size=224, interp_type="nn")(
        OpenCV=partial(cv2.resize, image, (224, 224), interpolation=cv2.INTER_NEAREST_EXACT),
        Pillow=partial(pillow.resize, (224, 224), Image.Resampling.NEAREST),
    )
    for kind, flag, mode in (("linear", cv2.INTER_LINEAR, "BILINEAR"), ("cubic", cv2.INTER_CUBIC, "BICUBIC")):
        resize = partial(vision.resize, pixels, interpolation=InterpolationMode[mode])
        for side in (224, 512):
            add(f"Plain {kind} resize to {side}", ours.resize, size=side, interp_type=kind, antialias=False)(
                OpenCV=partial(cv2.resize, image, (side, side), interpolation=flag),
                torchvision=partial(resize, [side, side], antialias=False),
            )
        add(f"Antialiased {kind} resize to 224", ours.resize, size=224, interp_type=kind)(
            torchvision=partial(resize, [224, 224]), Pillow=partial(pillow.resize, (224, 224), Image.Resampling[mode])
        )
    turn = cv2.getRotationMatrix2D((WIDTH / 2 - 0.5, HEIGHT / 2 - 0.5), 25, 1)
    for name, kind, flag in (("Nearest", "nn", cv2.INTER_NEAREST), ("Linear", "linear", cv2.INTER_LINEAR)):
        add(f"{name} rotation", ours.rotate, angle=25, keep_size=True, fill_value=0, interp_type=kind)(
            OpenCV=partial(cv2.warpAffine, image, turn, size, flags=flag)
        )
    view, reals = np.array([[1.1, 0.1, -30], [0.05, 1.1, -20], [2e-4, 1e-4, 1]]), image.astype(np.float32)
    for name, source, kind, flag in (
        ("Perspective", image, "linear", cv2.INTER_LINEAR),
        ("Cubic perspective", image, "cubic", cv2.INTER_CUBIC),
        ("Perspective of `float32`", reals, "linear", cv2.INTER_LINEAR),
    ):
        found[name] = {
            "dali-rs": partial(ours.warp_perspective, source, matrix=view.ravel().tolist(), interp_type=kind),
            "OpenCV": partial(cv2.warpPerspective, source, view, size, flags=flag | cv2.WARP_INVERSE_MAP),
        }
    add("Brightness and contrast", ours.brightness_contrast, brightness=1.1, contrast=0.9)(
        OpenCV=partial(cv2.convertScaleAbs, image, None, 0.99, 14)
    )
    add("Grey", ours.color_space_conversion, image_type="rgb", output_type="gray")(
        OpenCV=partial(cv2.cvtColor, image, cv2.COLOR_RGB2GRAY), kornia=partial(kornia.gray_from_rgb, image)
    )
    table = (np.arange(256) ** 2 // 255).astype(np.uint8)
    add("Look-up table", ours.lookup_table, keys=list(range(256)), values=table.tolist(), dtype="uint8")(
        OpenCV=partial(cv2.LUT, image, table), Albumentations=albumentation("RandomGamma")
    )
    add("Posterize", ours.posterize, bits=4)(NumPy=partial(np.bitwise_and, image, 0xF0))
    add("Equalize", ours.equalize)(
        OpenCV=lambda: cv2.merge(list(map(cv2.equalizeHist, cv2.split(image)))),
        Pillow=partial(ImageOps.equalize, pillow),
    )
    add("Auto contrast", ours.auto_contrast)(
        Pillow=partial(ImageOps.autocontrast, pillow), Albumentations=albumentation("AutoContrast")
    )
    add("Gaussian blur 5", ours.gaussian_blur, window_size=5)(OpenCV=partial(cv2.GaussianBlur, image, (5, 5), 1.1))
    for window in (3, 5, 7, 21):
        add(f"Box blur {window}", ours.box_blur, window_size=window)(OpenCV=partial(cv2.blur, image, (window, window)))
    streak = np.eye(5, dtype=np.float32) / 5
    add("Motion blur 5", ours.motion_blur, window_size=7, angle=135)(OpenCV=partial(cv2.filter2D, image, -1, streak))
    for window in (3, 5, 7):
        add(f"Median {window}", ours.median_blur, window_size=window)(OpenCV=partial(cv2.medianBlur, image, window))
    add("Gaussian noise", ours.noise.gaussian, stddev=25)(
        Albumentations=albumentation("GaussNoise"), torchvision=partial(vision.gaussian_noise, planes, 0, 0.1)
    )
    add("Normalise", ours.crop_mirror_normalize, mean=MEAN, std=STD)(
        torchvision=lambda: vision.normalize(planes.float(), MEAN, STD, inplace=True),
        Albumentations=albumentation("Normalize"),
    )
    add("Gamma", ours.adjust_gamma, gamma=1.2)(Albumentations=albumentation("RandomGamma"))
    add("HSV shift", ours.hsv_shift, hue=20, saturation_shift=0.1, value_shift=0.1)(
        Albumentations=albumentation("HueSaturationValue"), torchvision=partial(vision.adjust_hue, planes, 0.1)
    )
    jitter = dict.fromkeys(["brightness", "contrast", "saturation"], (0.6, 1.4)) | {"hue": (-0.1, 0.1)}
    add("Colour jitter", ours.color_jitter, **jitter)(Albumentations=albumentation("ColorJitter", **jitter))
    add("Channel shuffle", ours.channel_shuffle, order=[1, 2, 0])(Albumentations=albumentation("ChannelShuffle"))
    add("CLAHE", ours.clahe)(Albumentations=albumentation("CLAHE"))
    grey = image[..., 1].copy()
    found["CLAHE of grey"] = {"dali-rs": partial(ours.clahe, grey), "OpenCV": partial(cv2.createCLAHE(2).apply, grey)}
    add("Coarse dropout", ours.coarse_dropout)(Albumentations=albumentation("CoarseDropout"))
    add("Elastic distortion", ours.elastic_distortion)(
        Albumentations=albumentation("ElasticTransform", alpha=25, sigma=5, approximate=True)
    )
    add("Grid distortion", ours.grid_distortion)(Albumentations=albumentation("GridDistortion"))
    add("Optical distortion", ours.optical_distortion)(Albumentations=albumentation("OpticalDistortion"))
    mosaic = albumentations.Mosaic(target_size=(640, 640), cell_shape=(HEIGHT, WIDTH), p=1)
    add("Mosaic", ours.mosaic, image, image, image, size=640)(
        Albumentations=partial(mosaic, image=image, mosaic_metadata=[{"image": image}] * 3)
    )
    reflected = {"border_mode": "reflect_101"}
    add("Reflected pad", ours.crop, crop=[HEIGHT + 20, WIDTH + 20], out_of_bounds_policy="pad", **reflected)(
        OpenCV=partial(cv2.copyMakeBorder, image, *[10] * 4, cv2.BORDER_REFLECT_101)
    )
    add("Reflected rotation", ours.rotate, angle=25, keep_size=True, **reflected)(
        OpenCV=partial(cv2.warpAffine, image, turn, size, borderMode=cv2.BORDER_REFLECT_101)
    )
    corner = image[:8, :8].copy()
    found["Flip of 8x8 pixels"] = {"dali-rs": partial(ours.flip, corner), "OpenCV": partial(cv2.flip, corner, 1)}
    return found


def microseconds(calls: Calls) -> dict[str, float]:
    """The best of some rounds, in which the calls take turns."""
    counts = {name: 1 + int(SECONDS / min(timeit.repeat(call, number=1, repeat=3))) for name, call in calls.items()}
    rounds = [{name: timeit.timeit(calls[name], number=it) / it for name, it in counts.items()} for _ in range(ROUNDS)]
    return {name: 1e6 * min(times[name] for times in rounds) for name in calls}


def main(path: str) -> None:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    ratios = []
    print("| Transform | dali-rs | Best rival | Which | Times |\n" + "|---" * 5 + "|")
    for name, calls in transforms(cv2.resize(cv2.imread(path, cv2.IMREAD_COLOR_RGB), (WIDTH, HEIGHT))).items():
        times = microseconds(calls)
        ours, (best, rival) = times.pop("dali-rs"), min((time, rival) for rival, time in times.items())
        ratios.append(best / ours)
        print(
            f"| {name} | {ours:,.{ours < 10:d}f} | {best:,.{best < 10:d}f} | {rival} | {ratios[-1]:.2f} |", flush=True
        )
    print(f"geometric mean, without the last: {statistics.geometric_mean(ratios[:-1]):.2f}")


if __name__ == "__main__":
    main(sys.argv[1])

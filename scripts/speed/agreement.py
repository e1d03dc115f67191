"""How often a pretrained ResNet-18 gives the same top class for validation images from different loaders.

`save PACKAGE FOLDER FILE` runs the pipeline on dali_rs or nvidia.dali. `compare FOLDER FILE...` adds torchvision's
loader, and its port.
"""

import importlib
import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
from workloads import MEAN, STD, Workload, validate


def save(package: str, folder: str, file: str) -> None:
    count = sum(path.is_file() for path in Path(folder).glob("*/*"))
    pipeline = Workload(partial(validate, folder=Path(folder))).pipeline(importlib.import_module(package), 2, count)
    np.save(file, np.array(pipeline.run()[0].as_array()))


def compare(folder: str, *files: str) -> None:
    import timm
    import torch
    from torchvision import datasets
    from torchvision.transforms import v2

    from dali_rs import transforms
    from dali_rs.plugin.pytorch import DataLoader

    inputs = {Path(file).stem: torch.from_numpy(np.load(file)) for file in files}
    for name, module, loader in [("torchvision", v2, torch.utils.data.DataLoader), ("ported", transforms, DataLoader)]:
        steps = [module.Resize(256), module.CenterCrop(224), module.ToImage(), module.ToDtype(torch.float32)]
        data = datasets.ImageFolder(folder, module.Compose([*steps, module.Normalize(MEAN, STD)]))
        inputs[name] = torch.cat([images for images, _ in loader(data, 50)])
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    with torch.inference_mode():
        classes = {name: torch.cat([model(it).argmax(1) for it in images.split(20)]) for name, images in inputs.items()}
    for first, second in itertools.combinations(classes, 2):
        same, difference = classes[first] == classes[second], (inputs[first] - inputs[second]).abs()
        print(f"{first} and {second}: {same.sum()} of {len(same)}; mean difference of inputs {difference.mean():.5f}")


if __name__ == "__main__":
    (save if sys.argv[1] == "save" else compare)(*sys.argv[2:])

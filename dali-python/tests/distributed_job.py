"""Trains for two epochs under torchrun. With a checkpoint it goes on from there, and without it stops early."""

import json
import sys
from pathlib import Path

import torch

from dali_rs import Pipeline, fn
from dali_rs.plugin.pytorch import DataLoader

photos, folder, stop = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
with Pipeline(5, 1, None) as pipeline:
    files = sorted(photos.glob("*/*.jpg"))
    encoded, index = fn.readers.file(files=files, random_shuffle=True)
    pipeline.set_outputs(
        fn.crop_mirror_normalize(fn.random_resized_crop(fn.decoders.image(encoded), size=4), std=255), index
    )
loader = DataLoader(pipeline)
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 11)))
optimizer, seen, saved = torch.optim.SGD(model.parameters(), 0.1), [], folder / f"{rank}.pt"
if saved.exists():
    state = torch.load(saved)
    model.load_state_dict(state["model"])
    loader.load_state_dict(state["loader"])
    seen = state["seen"]
for epoch in range(loader.epoch, 2):
    loader.set_epoch(epoch)
    for images, indices in loader:
        losses = torch.nn.functional.cross_entropy(model(images), indices[:, 0].long(), reduction="none")
        optimizer.zero_grad()
        (losses * ~loader.is_padding).mean().backward()
        optimizer.step()
        seen.append(indices[~loader.is_padding, 0].tolist())
        if len(seen) == stop:
            torch.save({"model": model.state_dict(), "loader": loader.state_dict(), "seen": seen}, saved)
            break
(folder / f"{rank}.json").write_text(json.dumps({"seen": seen, "bias": model.module[1].bias.tolist()}))
torch.distributed.barrier()
torch.distributed.destroy_process_group()

"""Fine-tunes an image classifier on a folder of class folders, with Lightning on several ranks.

Kill it at any time. The same command then goes on, and ends with the weights of an unbroken run.
It needs: pip install lightning timm
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import timm
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import dali_rs as dali
from dali_rs import fn
from dali_rs.plugin.pytorch import DataLoader


@dali.pipeline_def(device_id=None, seed=1)
def training(root: Path, size: int) -> dict[str, Any]:
    files, labels = fn.readers.file(file_root=root, random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(files), size=[size, size])
    images = fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), mean=[124, 116, 104], std=[58, 57, 57])
    return {"image": images, "label": labels}


class Classifier(lightning.LightningModule):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network.train()

    def training_step(self, batch: dict[str, Any], index: int) -> Any:
        losses = torch.nn.functional.cross_entropy(self.network(batch["image"]), batch["label"], reduction="none")
        # The last batch is padded, so that all ranks take as many steps.
        is_real = ~self.trainer.train_dataloader.is_padding.to(self.device)
        loss = (losses * is_real).mean()
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters(), 3e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="the folder for the checkpoint and for weights.pt")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="one of timm's")
    parser.add_argument("--from-scratch", action="store_true", help="downloads no weights")
    for name, default in {"ranks": 2, "epochs": 5, "batch-size": 16, "size": 128, "save-every": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    lightning.seed_everything(0)
    loader = DataLoader(training(options.data, options.size, batch_size=options.batch_size), labels="label")
    network = timm.create_model(options.model, not options.from_scratch, num_classes=len(loader.class_names()))
    saver = ModelCheckpoint(options.out, "last", every_n_train_steps=options.save_every, enable_version_counter=False)
    trainer = lightning.Trainer(
        devices=options.ranks, strategy="ddp", max_epochs=options.epochs, callbacks=[saver], logger=False
    )
    last = options.out / "last.ckpt"
    trainer.fit(Classifier(network), loader, ckpt_path=last if last.exists() else None)
    if trainer.is_global_zero:
        torch.save(network.state_dict(), options.out / "weights.pt")


if __name__ == "__main__":
    main()

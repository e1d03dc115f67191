import logging
import os
import signal
import subprocess
import sys
import time

import accelerate
import lightning
import pytest
import torch
from support import ROOT, free_port, graph, numbered, on_ranks
from test_loader import SOURCES

from dali_rs import fn
from dali_rs.plugin.pytorch import DataLoader

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore:::torch")


def shuffled(count=24, seed=0):
    return DataLoader(graph(lambda: (numbered(count, random_shuffle=True), fn.random.uniform()), 3, seed=seed))


class Recorder(lightning.LightningModule):
    def __init__(self, make_loader):
        super().__init__()
        self.layer, self.seen, self.train_dataloader = torch.nn.Linear(1, 1), [], make_loader

    def training_step(self, batch, index):
        is_real = ~self.trainer.train_dataloader.is_padding
        self.seen.append((self.current_epoch, *(output[is_real].ravel().tolist() for output in batch)))
        return self.layer(batch[0].float().reshape(-1, 1)).mean()

    def validation_step(self, batch, index):
        assert self.trainer.val_dataloaders.is_padding.shape == (len(batch[0]),)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(folder, make_loader, ranks, start=None, reloads=0, **options):
    """Each rank's steps in three epochs. A run from the start saves after each step and each epoch."""

    def job(rank):
        savers = [{"filename": "{step}", "every_n_train_steps": 1}, {"filename": "{epoch}"}]
        trainer = lightning.Trainer(
            accelerator="cpu",
            devices=ranks,
            strategy="ddp" if ranks > 1 else "auto",
            max_epochs=3,
            reload_dataloaders_every_n_epochs=reloads,
            callbacks=[lightning.pytorch.callbacks.ModelCheckpoint(folder, save_top_k=-1, **it) for it in savers]
            * (start is None),
            enable_checkpointing=start is None,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )
        model, path = Recorder(make_loader), start and folder / f"{start}.ckpt"
        trainer.fit(model, None if reloads else make_loader(), shuffled(7), ckpt_path=path)
        return model.seen

    return [job(0)] if ranks == 1 else on_ranks(ranks, job, joins=False)


def samples(ranks, epoch):
    return sorted(value for steps in ranks for own, batch, *_ in steps if own == epoch for value in batch)


@pytest.mark.parametrize("reloads", [0, 1, 2])
@pytest.mark.parametrize("ranks", [1, 2])
def test_lightning_resumes_in_an_epoch_on_its_last_step_and_after_it(tmp_path, ranks, reloads):
    def make_loader():
        return shuffled(11 * ranks - 1)

    whole = fit(tmp_path, make_loader, ranks, reloads=reloads)
    assert all(samples(whole, epoch) == list(range(11 * ranks - 1)) for epoch in range(3))
    assert len({str(step[1:]) for step in whole[0]}) == 12
    for start, steps in {"step=2": 2, "step=4": 4, "epoch=0": 4, "step=7": 7, "epoch=1": 8}.items():
        assert fit(tmp_path, make_loader, ranks, start, reloads) == [own[steps:] for own in whole], start


@pytest.mark.parametrize(
    "options",
    [{"limit_train_batches": 3}, {"val_check_interval": 2}, {"accumulate_grad_batches": 3}, {"limit_val_batches": 0}],
)
def test_lightning_resumes_from_each_checkpoint_under_its_other_options(tmp_path, options):
    [whole] = fit(tmp_path, lambda: shuffled(14), 1, **options)
    for path in tmp_path.glob("*.ckpt"):
        steps = torch.load(path)["loops"]["fit_loop"]["epoch_loop.batch_progress"]["total"]["processed"]
        assert fit(tmp_path, lambda: shuffled(14), 1, path.stem, **options) == [whole[steps:]], path.stem


@pytest.mark.parametrize("kind", ["list", "generator function"])
def test_lightning_resumes_an_external_source(tmp_path, kind):
    def make_loader():
        return DataLoader(graph(lambda: SOURCES[kind](12), 3))

    whole = fit(tmp_path, make_loader, 1)
    assert all(samples(whole, epoch) == list(range(12)) for epoch in range(3))
    for start, steps in {"step=2": 2, "step=3": 3, "step=4": 4, "epoch=0": 4, "step=5": 5}.items():
        assert fit(tmp_path, make_loader, 1, start) == [whole[0][steps:]], start


@pytest.mark.parametrize("before, after", [(2, 1), (1, 2), (2, 3)])
def test_lightning_resumes_on_another_number_of_ranks(tmp_path, before, after):
    def make_loader():
        return shuffled(40)

    first = [steps[:5] for steps in fit(tmp_path, make_loader, before)]
    both = first + fit(tmp_path, make_loader, after, "step=5")
    assert all(samples(both, epoch) == list(range(40)) for epoch in range(3))


def test_lightning_validates_and_predicts_every_sample_each_time():
    class Model(Recorder):
        def validation_step(self, batch, index):
            self.seen += batch[0].ravel().tolist()

        def predict_step(self, batch):
            return batch[0].ravel()

    trainer, loader = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False), shuffled(7)
    for _ in range(2):
        trainer.validate(model := Model(None), loader, verbose=False)
        assert sorted(model.seen) == sorted(torch.cat(trainer.predict(model, loader)).tolist()) == list(range(7))


def test_accelerate_gives_each_rank_its_shard_and_resumes(tmp_path):
    def job(resumes):
        loader, accelerator = shuffled(23), accelerate.Accelerator(cpu=True)
        model = torch.nn.Linear(1, 1)
        model, optimizer, loader = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1), loader)
        accelerator.register_for_checkpointing(loader)
        if resumes:
            accelerator.load_state(tmp_path)
        seen = []
        for epoch in range(loader.epoch, 2):
            for numbers, _ in loader:
                accelerator.backward(model(numbers.float()).mean())
                optimizer.step()
                seen.append((epoch, numbers[~loader.is_padding].ravel().tolist()))
                if len(seen) == 3 and not resumes:
                    accelerator.save_state(tmp_path)
        return seen

    whole = on_ranks(2, lambda rank: job(False), joins=False)
    assert samples(whole, 0) == samples(whole, 1) == list(range(23)) and len(whole[0]) == len(whole[1]) == 8
    assert on_ranks(2, lambda rank: job(True), joins=False) == [steps[3:] for steps in whole]


def test_the_example_is_killed_and_ends_with_the_weights_of_an_unbroken_run(photos, tmp_path):
    def start(out):
        options = "--model test_resnet --from-scratch --epochs 12 --batch-size 2 --size 32".split()
        network = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, ROOT / "examples/python/finetune.py", photos, tmp_path / out, *options]
        environment = os.environ | network | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
        return subprocess.Popen(command, env=environment, start_new_session=True, stderr=subprocess.PIPE, text=True)

    def weights(out):
        job = start(out)
        log = job.communicate(timeout=200)[1]
        assert job.returncode == 0, log
        return torch.load(tmp_path / out / "weights.pt"), "Restored all states" in log

    job = start("broken")
    while not (tmp_path / "broken/last.ckpt").exists():
        assert job.poll() is None, job.communicate()[1]
        time.sleep(0.01)
    os.killpg(job.pid, signal.SIGKILL)
    job.communicate()
    assert not (tmp_path / "broken/weights.pt").exists()
    (resumed, has_resumed), (whole, _) = weights("broken"), weights("whole")
    assert has_resumed and all(torch.equal(resumed[name], whole[name]) for name in whole)

"""Whisper's features, and log-mels with SpecAugment in batches of similar length. `data` has sound files."""

from pathlib import Path
from typing import Any

import numpy as np

import dali_rs as dali
from dali_rs import fn

RATE = 16_000


def mels(sound: Any, bands: int) -> Any:
    spectra = fn.spectrogram(sound, window_length=400, window_step=160, window_fn=np.hanning(401)[:-1])
    return fn.mel_filter_bank(spectra, sample_rate=RATE, nfilter=bands)


@dali.pipeline_def(batch_size=16, device_id=None)
def whisper(data: Path, bands: int = 80) -> Any:
    """Gives `float32[bands, 3000]` for each file's first 30 seconds. The rest is not decoded."""
    files, _ = fn.readers.file(file_root=data)
    sound, _ = fn.decoders.audio(files, downmix=True, sample_rate=RATE, duration=30)
    sound = fn.slice(sound, axes=0, start=0, shape=30 * RATE, out_of_bounds_policy="pad")
    levels = dali.math.log10(dali.math.max(mels(sound, bands)[:, :-1], 1e-10))
    return (dali.math.max(levels, fn.reductions.max(levels) - 8) + 4) / 4


@dali.pipeline_def(batch_size=16, device_id=None)
def training(data: Path, batch_size: int = 16) -> Any:
    """Gives `float32[80, frames]` padded to the batch's longest, the shape before padding, and the label."""
    files, labels = fn.readers.file(file_root=data, random_shuffle=True, group_by_length=batch_size)
    levels = fn.to_decibels(mels(fn.decoders.audio(files, downmix=True, sample_rate=RATE)[0], 80), cutoff_db=-80)
    levels = fn.normalize(fn.reshape(levels, layout="ft"), axis_names="t")
    for axis, share in ("f", 0.25), ("t", 0.125):
        anchor, shape = fn.random.uniform(range=[0, 1 - share]), fn.random.uniform(range=[0, share])
        levels = fn.erase(levels, axis_names=axis, normalized=True, anchor=anchor, shape=shape)
    return fn.pad(levels), fn.shapes(levels), labels

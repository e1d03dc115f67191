import importlib
import warnings
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
RECORDS, IMAGES = (f"{ROOT}/dali-ops/tests/{name}" for name in ("records", "images"))
RECORDED = ROOT / "dali-python/tests/samples/dali-1.53.npz"
PROGRAMS = {}


def program(most=0.0, mean=None):
    """Its arrays may differ by `most` in each element, and by `mean` on average."""

    def register(function):
        PROGRAMS[function.__name__] = function, most, mean
        return function

    return register


def part(dali, name):
    return importlib.import_module(f"{dali.__name__}.{name}")


def arrays(outputs):
    return [np.array(batch[place]) for batch in outputs for place in range(len(batch))]


def run(dali, define, batch_size=1, **settings):
    """The samples of the first batch of each output."""

    def outputs():
        given = define()
        return tuple(given) if isinstance(given, list | tuple) else given

    return arrays(
        dali.pipeline_def(outputs, batch_size=batch_size, num_threads=2, device_id=None, seed=1, **settings)().run()
    )


def picture(dali, height=21, width=26):
    rows, columns = np.mgrid[:height, :width]
    waves = [np.sin(rows / (2 + channel) + columns / (5 - channel)) * (60 + 25 * channel) + 120 for channel in range(3)]
    return dali.types.Constant(np.stack(waves, -1).astype(np.uint8), layout="HWC")


def results(name, dali):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [np.asarray(value) for value in PROGRAMS[name][0](dali)]


def differences(name, ours, theirs):
    _, most, mean = PROGRAMS[name]
    if not ours or len(ours) != len(theirs):
        yield f"{len(ours)} arrays in place of {len(theirs)}"
    for place, (own, other) in enumerate(zip(ours, theirs, strict=False)):
        if (own.dtype, own.shape) != (other.dtype, other.shape):
            yield f"array {place} is {own.dtype}{own.shape} in place of {other.dtype}{other.shape}"
        elif own.size:
            errors = np.abs(own.astype(float) - other)
            if not (errors.max() <= most and errors.mean() <= (most if mean is None else mean)):
                yield f"array {place} differs by up to {errors.max():.3g}, and by {errors.mean():.3g} on average"

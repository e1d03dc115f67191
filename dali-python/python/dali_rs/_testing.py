"""Comparing batches in tests."""

from typing import Any

import numpy as np


def check_batch(
    batch1: Any,
    batch2: Any,
    batch_size: int | None = None,
    eps: float | None = None,
    max_allowed_error: float | None = None,
    expected_layout: str | None = None,
    compare_layouts: bool = True,
) -> None:
    """Raises `AssertionError` unless two batches, or lists of arrays, have the same shapes and values.

    `eps` bounds each sample's mean error, and `max_allowed_error` each element's. With neither, values must be
    equal. NaN matches only NaN.
    """
    batches = [batch.as_cpu() if hasattr(batch, "as_cpu") else batch for batch in (batch1, batch2)]
    sizes = {len(batch) for batch in batches} | ({batch_size} if batch_size is not None else set())
    layouts = [batch.layout() for batch in batches if hasattr(batch, "as_cpu")]
    if len(sizes) > 1:
        raise AssertionError(f"the batch sizes differ: {sorted(sizes)}")
    if (compare_layouts and len(set(layouts)) > 1) or (
        expected_layout is not None and set(layouts) - {expected_layout}
    ):
        raise AssertionError(f"the layouts are {layouts}" + (f", not {expected_layout!r}" if expected_layout else ""))
    for index in range(len(batches[0])):
        got, expected = (np.asarray(batch[index]) for batch in batches)
        if got.shape != expected.shape:
            raise AssertionError(f"sample {index}: got shape {got.shape}, expected {expected.shape}")
        differs = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
        with np.errstate(invalid="ignore"):
            error = np.where(differs, np.abs(got.astype(np.float64) - expected), 0)
        bound = np.inf if max_allowed_error is None else max_allowed_error
        wrong = differs if max_allowed_error is None and eps is None else ~(error <= bound)
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"sample {index}: at {at}, got {got[at]}, expected {expected[at]}; {wrong.sum()} differ"
            )
        if eps is not None and error.size and not error.mean() <= eps:
            raise AssertionError(f"sample {index}: the mean error is {error.mean():g}, over {eps:g}")

"""Marking a model's pipeline. Triton's own DALI back end does not read the file that is saved."""

from typing import Any


def autoserialize(dali_pipeline: Any) -> Any:
    """Marks a `pipeline_def` as the one that `_utils.autoserialize.invoke_autoserialize` saves."""
    if not getattr(dali_pipeline, "_is_pipeline_def", False):
        raise TypeError("`autoserialize` goes on a function that has `pipeline_def`")
    dali_pipeline._is_autoserialize = True
    return dali_pipeline

"""The members of DALI's `Pipeline` that concern its own executor, and have no effect here."""

from enum import Enum
from typing import Any


class StreamPolicy(Enum):
    """Accepted, with no effect."""

    UNSPECIFIED, SINGLE, PER_BACKEND, PER_OPERATOR = range(4)


class OperatorConcurrency(Enum):
    """Accepted, with no effect."""

    UNSPECIFIED, NONE, BACKEND, FULL = range(4)


#: The settings that only tune DALI's internals, with their defaults.
TUNING: dict[str, Any] = {
    "bytes_per_sample": 0,
    "concurrency": OperatorConcurrency.UNSPECIFIED,
    "default_cuda_stream_priority": 0,
    "enable_checkpointing": False,
    "enable_memory_stats": False,
    "exec_async": True,
    "exec_dynamic": True,
    "exec_pipelined": True,
    "experimental_exec_dynamic": None,
    "max_streams": -1,
    "set_affinity": False,
    "stream_policy": StreamPolicy.UNSPECIFIED,
}


class ExecutorMembers:
    enable_checkpointing: bool

    def _keep_tuning(self, tuning: dict[str, Any], depth: Any) -> None:
        """They are plain attributes, since subclasses have their own of these names."""
        sizes = depth if isinstance(depth, dict) else dict.fromkeys(("cpu_size", "gpu_size"), depth or 2)
        queues = {"cpu_queue_size": sizes.get("cpu_size"), "gpu_queue_size": sizes.get("gpu_size")}
        queues |= {"prefetch_queue_depth": depth or 2, "exec_separated": isinstance(depth, dict)}
        for name, value in (TUNING | tuning | queues).items():
            if not hasattr(self, name):
                setattr(self, name, value)

    def enable_api_check(self, enable: bool) -> None:
        """Does nothing: `run` and `schedule_run` may be mixed."""

    def executor_statistics(self) -> dict[str, Any]:
        """Empty. `statistics` has the report."""
        return {}

    def external_source_shm_statistics(self) -> dict[str, list[int]]:
        """Empty: shared memory grows as it is needed."""
        return {"capacities": [], "per_sample_capacities": []}

    def input_feed_count(self, input_name: str) -> int:
        """The batches to feed before the first `run`, which is 1."""
        return 1

    def output_stream(self) -> None:
        """None: outputs are complete when they are given."""

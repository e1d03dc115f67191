"""What DALI's iterators share."""

from enum import Enum


class LastBatchPolicy(Enum):
    """What becomes of a short last batch."""

    FILL = "pad"
    DROP = "drop"
    PARTIAL = "partial"

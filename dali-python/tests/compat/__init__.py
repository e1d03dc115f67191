"""Small programs in the styles that DALI's users write. Each takes the package, and gives arrays to compare.

`scripts/compare-programs` runs them on DALI and on dali-rs, and records DALI's results for `test_compat.py`.
"""

from compat import operators, programs  # noqa: F401
from compat.harness import PROGRAMS, RECORDED, differences, results

__all__ = ["PROGRAMS", "RECORDED", "differences", "results"]

"""`dali_rs.eager`, under DALI's name."""

import sys

from dali_rs import eager

sys.modules[__name__] = eager
sys.modules[f"{__name__}.math"] = eager.math

"""The operators, as functions. Given nodes they add to a graph, and given batches they run at once."""

import sys

from dali_rs._in_python import FUNCTIONS
from dali_rs._operators import SCHEMAS, function, publish, with_old_names

_functions = {name: function(name) for name in SCHEMAS if not name.startswith("math.")}
publish(__name__, with_old_names(_functions) | FUNCTIONS)
experimental = sys.modules[f"{__name__}.experimental"] = sys.modules[__name__]

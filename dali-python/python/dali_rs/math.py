"""Element-wise functions of nodes or batches."""

from dali_rs._operators import SCHEMAS, function, publish

_names = [name for name in SCHEMAS if name.startswith("math.") and name not in ("math.and", "math.or")]
publish(__name__, {name.removeprefix("math."): function(name) for name in _names})

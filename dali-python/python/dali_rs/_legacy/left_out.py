"""What DALI has and we leave out on purpose, with the reasons."""

_PLUGINS = "DALI's C++ plug-ins cannot be loaded; write the operator in Rust, or use `python_function`"

#: By the last part of a name, in lower case and without underscores.
_REASONS = {
    "opticalflow": "it needs NVIDIA's optical flow hardware",
    "fits": "FITS files are not read; read them with astropy in `readers.dataset`",
    "inputs": "feed an `external_source`, and decode it with `decoders.video`",
    "numba": "call your compiled function from `python_function`",
    "tf": "there is no TensorFlow iterator; outputs go to any library by DLPack",
    "mxnet": "there is no MXNet iterator; outputs go to any library by DLPack",
    "paddle": "there is no Paddle iterator; outputs go to any library by DLPack",
} | dict.fromkeys(
    """loadlibrary loaddirectory sysconfig reload pythonopfactory registercpuop registergpuop cpuops gpuops
    mixedops""".split(),
    _PLUGINS,
)


def refusal(name: str) -> str:
    """Why the dotted `name` is missing."""
    if reason := _REASONS.get(name.rpartition(".")[2].lower().replace("_", "")):
        return f"{name} is left out on purpose: {reason}"
    return f"{name} is not supported; docs/from-dali.md lists what is left out"

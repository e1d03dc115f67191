"""DALI's old names of operators and arguments. They work, with a warning."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from dali_rs._warning import warn

#: Each old function, with its class and today's name.
OPERATORS = {
    "audio_decoder": ("AudioDecoder", "decoders.audio"),
    "caffe2_reader": ("Caffe2Reader", "readers.caffe2"),
    "caffe_reader": ("CaffeReader", "readers.caffe"),
    "coco_reader": ("COCOReader", "readers.coco"),
    "coin_flip": ("CoinFlip", "random.coin_flip"),
    "fast_resize_crop_mirror": ("FastResizeCropMirror", "resize_crop_mirror"),
    "file_reader": ("FileReader", "readers.file"),
    "image_decoder": ("ImageDecoder", "decoders.image"),
    "image_decoder_crop": ("ImageDecoderCrop", "decoders.image_crop"),
    "image_decoder_random_crop": ("ImageDecoderRandomCrop", "decoders.image_random_crop"),
    "image_decoder_slice": ("ImageDecoderSlice", "decoders.image_slice"),
    "mxnet_reader": ("MXNetReader", "readers.mxnet"),
    "nemo_asr_reader": ("NemoAsrReader", "readers.nemo_asr"),
    "normal_distribution": ("NormalDistribution", "random.normal"),
    "numpy_reader": ("NumpyReader", "readers.numpy"),
    "sequence_reader": ("SequenceReader", "readers.sequence"),
    "tfrecord_reader": ("TFRecordReader", "readers.tfrecord"),
    "transform_translation": ("TransformTranslation", "transforms.translation"),
    "uniform": ("Uniform", "random.uniform"),
    "video_reader": ("VideoReader", "readers.video"),
    "video_reader_resize": ("VideoReaderResize", "readers.video_resize"),
}

#: Each old argument, with today's name, or None if it has no effect. It counts only where it is no argument today.
_ARGUMENTS = {
    "dump_meta_files": "save_preprocessed_annotations",
    "dump_meta_files_path": "save_preprocessed_annotations_dir",
    "image_type": None,
    "meta_files_path": "preprocessed_annotations",
    "normalize_text": None,
    "output_dtype": "dtype",
    "save_img_ids": "image_ids",
    "type": "dtype",
}


def old_function(old: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*inputs: Any, **arguments: Any) -> Any:
        warn(f"`{old}` is an old name of `{OPERATORS[old][1]}`", DeprecationWarning)
        return function(*inputs, **arguments)

    call.__name__ = call.__qualname__ = old
    return call


def modern_arguments(operator: str, known: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments`, in the spelling of those that are `known` to the operator."""
    modern: dict[str, Any] = {}
    for old, value in arguments.items():
        new: str | None = old
        if old in known:
            pass
        elif old == "nDegree":
            new = "n_degree"
        elif old == "dtype" and operator.startswith("decoders.image") and getattr(value, "value", value) == "uint8":
            new = None
        elif (old, operator) == ("ltrb", "random_bbox_crop") and value is not None:
            warn(f"{operator}: `ltrb` is an old form of `bbox_layout`", DeprecationWarning)
            new, value = "bbox_layout", "xyXY" if value else "xyWH"
        elif old in _ARGUMENTS and _ARGUMENTS[old] in (None, *known):
            new = _ARGUMENTS[old]
            fate = f"is an old name of `{new}`" if new else "has no effect"
            warn(f"{operator}: `{old}` {fate}", DeprecationWarning)
        if new and value is not None:
            if modern.get(new) is not None:
                raise TypeError(f"{operator}: `{new}` is given under its old name too")
            modern[new] = value
        elif new:
            modern.setdefault(new)
    return modern


def with_old_masks(read: Callable[..., Any], masks: bool, arguments: dict[str, Any]) -> Any:
    """COCO's `masks`, whose polygons count coordinates and not vertices."""
    warn("readers.coco: `masks` is an old form of `polygon_masks`", DeprecationWarning)
    outputs = read(arguments | {"polygon_masks": True} if masks else arguments)
    if masks:
        outputs[3] = outputs[3] * [1, 2, 2]
    return outputs

"""Writes the data sets in this folder with each format's usual Python tools.

pip install datasets lmdb numpy pillow protobuf pycocotools tfrecord webdataset
python make.py
"""

import io
import json
import shutil
import struct
import wave
from pathlib import Path

import datasets
import lmdb
import numpy as np
import tfrecord
import webdataset
from google.protobuf import descriptor_pb2, message_factory
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

HERE = Path(__file__).parent


def folder(name):
    shutil.rmtree(HERE / name, ignore_errors=True)
    (HERE / name).mkdir(parents=True)
    return HERE / name


def png(number, height=4, width=6):
    """A picture in which every value is 10 times the number."""
    file = io.BytesIO()
    Image.new("RGB", (width, height), (10 * number,) * 3).save(file, "PNG")
    return file.getvalue()


def datum_class():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto")
    message = file.message_type.add(name="Datum")
    names = ["channels", "height", "width", "data", "label", "float_data", "encoded"]
    types = [field.TYPE_INT32] * 3 + [field.TYPE_BYTES, field.TYPE_INT32, field.TYPE_FLOAT, field.TYPE_BOOL]
    for number, (name, kind) in enumerate(zip(names, types, strict=True), 1):
        label = field.LABEL_REPEATED if name == "float_data" else field.LABEL_OPTIONAL
        message.field.add(name=name, number=number, type=kind, label=label)
    return message_factory.GetMessages([file])["Datum"]


def write_lmdb(name, records, key_length=8, **options):
    with lmdb.open(str(folder(name)), lock=False, **options) as database, database.begin(write=True) as transaction:
        # Readers go in the order of the keys, which is not that of the writing.
        for number, record in reversed(list(enumerate(records))):
            transaction.put(f"{number:0{key_length}}".encode(), record.SerializeToString())


def caffe():
    datum = datum_class()
    # Long keys give the tree a branch page, and one record is long enough for overflow pages.
    files = [png(number) + bytes(5000 if number == 7 else 0) for number in range(12)]
    records = [datum(data=file, label=n - 1, encoded=True) for n, file in enumerate(files)]
    write_lmdb("caffe/encoded", records, 401, lib_version=0)
    write_lmdb("caffe/lmdb_1", records, 401, lib_version=1)
    size = {"channels": 3, "height": 2, "width": 4}
    write_lmdb("caffe/raw", [datum(data=bytes(range(n, n + 24)), label=n, encoded=False, **size) for n in range(3)])
    write_lmdb("caffe/floats", [datum(float_data=np.arange(24) / 2 + n, label=n, **size) for n in range(2)])


def caffe2():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe2.proto")
    tensor = file.message_type.add(name="Tensor")
    for name, number, kind, is_list in [
        ("dims", 1, field.TYPE_INT64, True),
        ("data_type", 2, field.TYPE_INT32, False),
        ("float_data", 3, field.TYPE_FLOAT, True),
        ("int32_data", 4, field.TYPE_INT32, True),
        ("byte_data", 5, field.TYPE_BYTES, False),
        ("string_data", 6, field.TYPE_BYTES, True),
        ("int64_data", 10, field.TYPE_INT64, True),
    ]:
        label = field.LABEL_REPEATED if is_list else field.LABEL_OPTIONAL
        tensor.field.add(name=name, number=number, type=kind, label=label)
    file.message_type.add(name="Tensors").field.add(
        name="protos", number=1, type=field.TYPE_MESSAGE, type_name="Tensor", label=field.LABEL_REPEATED
    )
    tensors = message_factory.GetMessages([file])["Tensors"]

    def rest(n):
        return [
            {"data_type": 2, "int32_data": [n, 3]},
            {"data_type": 1, "float_data": [0.25, 0.75]},
            {"data_type": 10, "int64_data": [2**40 + n]},
            {"data_type": 2, "int32_data": [n, 1, 2, 3]},
        ]

    encoded = [[{"data_type": 4, "string_data": [png(n)]}, {"data_type": 2, "int32_data": [n]}] for n in range(3)]
    raw = [[{"data_type": 3, "dims": [2, 4, 3], "byte_data": bytes(range(n, n + 24))}, *rest(n)] for n in range(3)]
    for name, records in [("encoded", encoded), ("raw", raw)]:
        write_lmdb(f"caffe2/{name}", [tensors(protos=protos) for protos in records], lib_version=0)


def recordio():
    """As MXNet writes it: a record is cut where it has the magic number at a multiple of four bytes."""
    root, magic, file, index = folder("mxnet"), struct.pack("<I", 0xCED7230A), b"", ""
    for n in range(4):
        labels = struct.pack("<2f", n, 0.5) if n == 2 else b""
        image = png(n) + bytes(-len(png(n)) % 4) + (magic + b"more" + magic + b"end" if n == 1 else b"")
        parts = (struct.pack("<IfQQ", len(labels) // 4, n, n, 0) + labels + image).split(magic)
        index += f"{n}\t{len(file)}\n"
        for flag, part in zip([1, 2, 3] if n == 1 else [0], parts, strict=True):
            file += magic + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
    (root / "train.rec").write_bytes(file)
    (root / "train.idx").write_text(index)


def speech():
    root = folder("nemo")
    with wave.open(str(root / "ramp.wav"), "wb") as file:
        file.setparams((2, 2, 1000, 0, "NONE", ""))
        file.writeframes(np.arange(400, dtype="<i2").tobytes())
    entries = [{"duration": 0.2, "text": "é one"}, {"offset": 0.0507, "duration": 0.0104, "text": "two"}, {}]
    lines = [json.dumps({"audio_filepath": "ramp.wav", **entry}) + "\n" for entry in entries]
    (root / "manifest.json").write_text("".join(lines))


def frames():
    for stream, numbers in [("a", range(5)), ("b", range(5, 8))]:
        root = folder(f"frames/{stream}")
        for n in numbers:
            (root / f"{n}.png").write_bytes(png(n))


def archives():
    root = folder("webdataset")
    for shard, (numbers, form) in enumerate([(range(3), "PAX_FORMAT"), (range(3, 6), "GNU_FORMAT")]):
        with webdataset.TarWriter(str(root / f"{shard}.tar"), mtime=0, format=form) as writer:
            for n in numbers:
                key = f"v1.0/{'long' * 30 if n % 3 == 1 else ''}{n}"
                sample = {"__key__": key, "PNG" if n == 5 else "png": png(n), "cls": n}
                if n != 2:
                    sample["pair.bin"] = np.array([n, -n], "<i2").tobytes()
                writer.write(sample)


def tfrecords():
    root = folder("tfrecord")
    for shard, numbers in enumerate([range(4), range(4, 6)]):
        writer = tfrecord.TFRecordWriter(str(root / f"{shard}.tfrecord"))
        for n in numbers:
            features = {
                "image/encoded": (png(n), "byte"),
                "image/label": (n - 1, "int"),
                "image/boxes": ([value / 4 for value in range(4 * (n % 3))], "float"),
            }
            if n != 2:
                features["ids"] = ([n, 2**40], "int")
            writer.write(features)
        writer.close()


def tables():
    root = folder("parquet")
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(num_classes=3), ids=datasets.List(datasets.Value("int16"))
    )
    for part, numbers in enumerate([range(4), range(4, 6)]):
        rows = [{"image": {"bytes": png(n)}, "label": n % 3, "ids": [n] * (n % 3)} for n in numbers]
        datasets.Dataset.from_list(rows, features).to_parquet(root / f"images-{part}.parquet", batch_size=3)


def arrays():
    root = folder("numpy")
    (root / "more").mkdir()
    values = np.arange(60, dtype="<i2").reshape(3, 4, 5)
    np.save(root / "plain.npy", values)
    np.save(root / "more/big_endian.npy", values.astype(">i2"))
    np.save(root / "more/fortran.npy", np.asfortranarray(values))
    with open(root / "more/version_2.npy", "wb") as file:
        np.lib.format.write_array(file, values, version=(2, 0))


def coco():
    root, random = folder("coco"), np.random.default_rng(0)
    sizes = {30: (24, 32), 4: (20, 17), 11: (8, 8), 12: (40, 30)}
    images = [{"id": n, "file_name": f"{n}.png", "height": h, "width": w} for n, (h, w) in sizes.items()]
    for n, size in sizes.items():
        (root / f"{n}.png").write_bytes(png(n % 25, *size))
    blob = np.zeros(sizes[4], np.uint8, order="F")
    blob[2:19, 3:9] = random.random((17, 6)) < 0.8
    compressed = {"size": sizes[4], "counts": coco_masks.encode(blob)["counts"].decode()}
    objects = [
        (30, 7, [2, 3, 16, 12], [[2, 3, 18, 3, 10.7, 15], [20.3, 1, 30, 2.1, 31, 9, 22, 8]], 0),
        (4, 90, [3, 2, 6, 17], compressed, 0),
        (30, 2, [0, 4, 2, 6], {"size": sizes[30], "counts": [4, 6, 18, 6, 734]}, 1),
        (30, 90, [8, 6, 24, 18], [[8, 6, 32, 6, 32, 24, 8, 24]], 0),
        (4, 2, [1, 1, 0.05, 5], [[1, 1, 1.05, 1, 1, 6]], 0),
    ]
    objects += [(12, label, [0, 0, 30, 40], [random.uniform(-4, 42, 10).round(1).tolist()], 0) for label in (2, 7, 90)]
    keys = ["image_id", "category_id", "bbox", "segmentation", "iscrowd"]
    annotations = [{"id": n, **dict(zip(keys, values, strict=True))} for n, values in enumerate(objects)]
    categories = [{"id": 7, "name": "train"}, {"id": 2, "name": "bicycle"}, {"id": 90, "name": "toothbrush"}]
    contents = {"info": {}, "annotations": annotations, "images": images, "categories": categories}
    (root / "instances.json").write_text(json.dumps(contents) + "\n")

    data = COCO(root / "instances.json")
    for n, size in sizes.items():
        mask = np.zeros((*size, 1), np.uint8)
        for annotation in sorted(data.imgToAnns[n], key=lambda annotation: annotation["category_id"]):
            if annotation["bbox"][2] >= 0.1:
                mask[data.annToMask(annotation) == 1] = annotation["category_id"]
        np.save(root / f"mask_{n:02}.npy", mask)


for make in (caffe, caffe2, recordio, speech, frames, archives, tfrecords, tables, arrays, coco):
    make()

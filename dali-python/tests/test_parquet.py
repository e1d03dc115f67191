"""Parquet files as pyarrow and Hugging Face's `datasets` write them."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import Server
from support import graph

import dali_rs as dali
from dali_rs import fn


def rows(paths, columns, settings=None, **arguments):
    pipeline = graph(lambda: fn.readers.parquet(paths=paths, columns=columns, **arguments), 7, **settings or {})
    return [[output.at(place).copy() for output in batch] for batch in pipeline for place in range(len(batch[0]))]


def written(tmp_path, columns, **options):
    pq.write_table(pa.table(columns), tmp_path / "0.parquet", **options)
    return tmp_path / "0.parquet"


@pytest.mark.parametrize("seed", range(18))
def test_every_type_comes_back_under_every_way_of_writing(tmp_path, seed):
    chance, count = random.Random(seed), 60
    types = ["bool", "float16", "float32", "float64"] + [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]
    numbers = {name: np.random.default_rng(seed).integers(-200, 200, count).astype(name) for name in types}
    blobs = [chance.randbytes(chance.choice([0, 1, 300])) for _ in range(count)]
    words = [chance.choice(["", "é", "word"]) for _ in range(count)]
    lists = [[chance.randrange(9) for _ in range(chance.randrange(4))] for _ in range(count)]
    boxes = [[[chance.random()] * 4 for _ in range(chance.randrange(1, 4))] for _ in range(count)]
    columns = numbers | {
        "blob": pa.array(blobs, chance.choice([pa.binary(), pa.large_binary()])),
        "word": words,
        "list": pa.array(lists, pa.list_(pa.int16())),
        "objects": [{"boxes": box, "ids": [{"id": id} for id in ids]} for box, ids in zip(boxes, lists, strict=True)],
    }
    path = written(
        tmp_path,
        columns,
        compression=["none", "snappy", "gzip", "brotli", "lz4", "zstd"][seed % 6],
        use_dictionary=chance.random() < 0.5,
        data_page_version=chance.choice(["1.0", "2.0"]),
        use_compliant_nested_type=chance.random() < 0.5,
        row_group_size=chance.choice([1, 13, 100]),
        data_page_size=chance.choice([1, 2**20]),
        write_batch_size=5,
    )
    found = rows(path, [*types, "blob", "word", "list", "objects.boxes", "objects.ids.id"])
    assert len(found) == count
    for place, row in enumerate(found):
        wanted = [numbers[name][place : place + 1] for name in types]
        wanted += [np.frombuffer(blobs[place], np.uint8), np.frombuffer(words[place].encode(), np.uint8)]
        wanted += [np.array(lists[place], np.int16), np.array(boxes[place]), np.array(lists[place], np.int64)]
        for got, expected in zip(row, wanted, strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


def test_images_as_datasets_writes_them(tmp_path, photos, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    files = [path.read_bytes() for path in sorted(photos.glob("*/*"))]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(num_classes=11))
    table = {"image": [{"bytes": file, "path": None} for file in files], "label": range(11)}
    datasets.Dataset.from_dict(table, features).to_parquet(tmp_path / "data/train-00000-of-00001.parquet", batch_size=4)
    found = rows(tmp_path / "data", ["image.bytes", "label"], random_shuffle=True)
    assert sorted((label.item(), file.tobytes()) for file, label in found) == list(enumerate(files))


def test_a_null_is_a_bad_sample_unless_it_has_a_default(tmp_path):
    path = written(tmp_path, {"n": [1, None, 3], "text": ["a", None, "c"], "list": [[1], None, [None]]})
    with pytest.raises(dali.DaliError, match=r"(?s)0\.parquet.*row 1.*`n`.*null"):
        rows(path, ["n"])
    assert [row[0].item() for row in rows(path, ["n"], {"max_bad_samples": 1})] == [1, 3]
    filled = [[value.tolist() for value in row] for row in rows(path, ["n=-1", "text=", "list=0"])]
    assert filled == [[[1], [97], [1]], [[-1], [], []], [[3], [99], [0]]]


@pytest.mark.parametrize(
    ("column", "message"),
    [("lable", "the file has label, tags"), ("tags", "a list of texts"), ("label=cat", "default is no int64")],
)
def test_a_wrong_column_is_named(tmp_path, column, message):
    with pytest.raises(dali.DaliError, match=message):
        rows(written(tmp_path, {"label": [1], "tags": [["a"]]}), [column])


def test_files_must_agree_on_a_type(tmp_path):
    written(tmp_path, {"label": [1]})
    pq.write_table(pa.table({"label": [1.5]}), tmp_path / "1.parquet")
    with pytest.raises(dali.DaliError, match=r"float64 in .*1\.parquet, but int64"):
        rows(tmp_path, ["label"])


def test_a_shuffled_epoch_fetches_the_named_columns_once(tmp_path):
    blobs = [[random.Random(2 * n + side).randbytes(10_000) for n in range(200)] for side in range(2)]
    path = written(tmp_path, {"n": range(200), "wanted": blobs[0], "other": blobs[1]}, row_group_size=10)
    with Server(tmp_path) as server:
        found = rows(server.url + "/0.parquet", ["n", "wanted"], random_shuffle=True, shuffle_window=0.5)
    order = [row[0].item() for row in found]
    assert order != sorted(order) == list(range(200))
    assert [row[1].tobytes() for row in found] == [blobs[0][n] for n in order]
    assert server.bytes_sent(".parquet") < 0.55 * path.stat().st_size
    assert len(server.requests) <= 20 + 3

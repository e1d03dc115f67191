"""Every reader on an S3 server, behind a proxy that fails now and then."""

import base64
import gzip
import logging

import boto3
import pytest
from moto.server import ThreadedMotoServer
from servers import Server, write_shards
from support import ROOT, graph

import dali_rs as dali
from dali_rs import fn, tfrecord

RECORDS = ROOT / "dali-ops/tests/records"
KEYS = {"aws_access_key_id": "key", "aws_secret_access_key": "SECRET"}
FAULTS = {1: 503, 4: "reset", 6: "short", 9: 500}


@pytest.fixture(scope="module")
def moto():
    logging.getLogger("werkzeug").disabled = True
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", region_name="us-east-1", **KEYS)
    client.create_bucket(Bucket="data")
    yield client, port
    server.stop()


@pytest.fixture
def s3(moto):
    def upload(folder, prefix):
        for path in folder.rglob("*"):
            # Consoles mark folders with empty objects.
            key = f"{prefix}/{path.relative_to(folder)}{'/' * path.is_dir()}"
            moto[0].put_object(Bucket="data", Key=key, Body=b"" if path.is_dir() else path.read_bytes())
        return f"s3://data/{prefix}"

    with Server(upstream=moto[1]) as proxy:
        proxy.upload, proxy.options = upload, KEYS | {"endpoint": proxy.url, "region": "us-east-1", "max_requests": 16}
        proxy.fault = lambda request: None if "list-type" in request.query else FAULTS.get(request.number % 11)
        yield proxy


def two_epochs(define):
    pipeline = graph(define, 4, seed=5)
    samples = [
        [(sample.shape, sample.dtype, sample.tobytes()) for sample in map(output.at, range(len(output)))]
        for _ in range(2)
        for batch in pipeline
        for output in batch
    ]
    assert samples
    return samples


READERS = {
    "caffe": lambda root, **rest: fn.readers.caffe(path=f"{root}/caffe/encoded", shuffle_window=1, **rest),
    "coco": lambda root, **rest: fn.readers.coco(
        file_root=f"{root}/coco", annotations_file=f"{root}/coco/instances.json", pixelwise_masks=True, **rest
    ),
    "numpy": lambda root, **rest: fn.readers.numpy(file_root=f"{root}/numpy", roi_start=[0, 1, 2], **rest),
    "paired": lambda root, **rest: fn.readers.paired_files(file_roots=[f"{root}/coco"] * 2, **rest),
    "parquet": lambda root, **rest: fn.readers.parquet(paths=f"{root}/parquet", columns=["image.bytes"], **rest),
    "tfrecord": lambda root, **rest: fn.readers.tfrecord(
        path=f"{root}/tfrecord/*.tfrecord",
        features={"image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, "")},
        shuffle_window=1,
        **rest,
    )["image/encoded"],
    "webdataset": lambda root, **rest: fn.readers.webdataset(
        paths=f"{root}/webdataset", ext=["png", "__key__"], shuffle_window=1, **rest
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_each_reader_gives_what_it_gives_locally(s3, name):
    read, root = READERS[name], s3.upload(RECORDS, "records")
    remote = two_epochs(lambda: read(root, random_shuffle=True, storage_options=s3.options))
    assert remote == two_epochs(lambda: read(RECORDS, random_shuffle=True))


def test_training_from_the_environment_equals_the_local_one(s3, photos, monkeypatch):
    def training(root):
        files, labels = fn.readers.file(file_root=root, random_shuffle=True)
        images = fn.resize(fn.decoders.image_random_crop(files), size=[16, 16])
        return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), mean=128, std=64), labels

    for name, value in (KEYS | {"aws_endpoint_url": s3.url, "aws_region": "us-east-1"}).items():
        monkeypatch.setenv(name.upper(), value)
    root = s3.upload(photos, "my photos")
    assert two_epochs(lambda: training(root)) == two_epochs(lambda: training(photos))
    assert all("Credential=key/" in request.headers["authorization"] for request in s3.requests)


def test_shards_are_indexed_where_they_lie(s3, tmp_path):
    folder = write_shards(tmp_path, 6)
    (folder / "005.tar.gz").write_bytes(gzip.compress((folder / "005.tar").read_bytes()))
    (folder / "005.tar").unlink()
    root = s3.upload(folder, "shards")
    assert dali.index_shards(root, storage_options=s3.options) == [25] * 6

    def read(root, **rest):
        return fn.readers.webdataset(paths=root, ext=["bin", "cls"], random_shuffle=True, **rest)

    s3.requests.clear()
    assert two_epochs(lambda: read(root, storage_options=s3.options)) == two_epochs(lambda: read(folder))
    assert any(request.path.endswith("000.tar.idx") for request in s3.requests)


def test_a_listing_goes_over_pages_and_through_faults(s3, moto):
    for number in range(1010):
        moto[0].put_object(Bucket="data", Key=f"many/{number % 2}/{number}.jpg", Body=b"x")
    faults = iter([503, "reset", None, 500])
    s3.fault = lambda request: next(faults, None) if "list-type" in request.query else "silence"
    pipeline = graph(lambda: fn.readers.file(file_root="s3://data/many", storage_options=s3.options, name="files"))
    pipeline.build()
    assert pipeline.epoch_size("files") == 1010
    assert any("continuation-token" in request.query for request in s3.requests)


@pytest.mark.parametrize(("root", "message"), [("s3://absent/x", "NoSuchBucket"), ("s3://data/absent", "data/absent")])
def test_a_wrong_address_is_named(s3, root, message):
    with pytest.raises(dali.DaliError, match=message):
        graph(lambda: fn.readers.file(file_root=root, storage_options=s3.options)).build()


def test_a_saved_pipeline_keeps_the_endpoint_and_no_key(s3, tmp_path):
    root = s3.upload(RECORDS / "webdataset", "saved")
    graph(lambda: fn.readers.webdataset(paths=root, ext="cls", storage_options=s3.options)).save(tmp_path / "saved")
    text = (tmp_path / "saved").read_text()
    assert s3.url in text
    assert "SECRET" not in text


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_the_other_clouds_clients_read_from_a_web_server(tmp_path, scheme):
    folder = write_shards(tmp_path / "data")
    with Server(tmp_path) as server:
        azure_key = base64.b64encode(b"key").decode()
        options = {
            "gs": {"google_base_url": server.url, "google_skip_signature": True},
            "az": {
                "azure_endpoint": server.url,
                "azure_storage_account_name": "a",
                "azure_storage_account_key": azure_key,
            },
        }[scheme]
        paths = f"{scheme}://data/{{000..003}}.tar"
        remote = two_epochs(lambda: fn.readers.webdataset(paths=paths, ext="bin", storage_options=options))
    assert remote == two_epochs(lambda: fn.readers.webdataset(paths=folder, ext="bin"))

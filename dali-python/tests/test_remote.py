"""Reading from web servers: what is fetched, and what happens when they fail."""

import _thread
import json
import signal
import threading

import pytest
from servers import Server, write_shards
from support import graph, on_ranks

import dali_rs as dali
from dali_rs import fn


@pytest.fixture
def web(tmp_path):
    with Server(tmp_path) as server:
        yield server


def numbers(paths, batch_size=5, settings=None, **arguments):
    def define():
        data, number = fn.readers.webdataset(paths=paths, ext=["bin", "cls"], parse=["bytes", "int32"], **arguments)
        return number, data

    return graph(define, batch_size, **settings or {})


def of_batch(batch):
    """The samples' numbers, once their data is seen to belong to them."""
    found = [sample.item() for sample in map(batch[0].at, range(len(batch[0])))]
    assert [int(batch[1].at(place).tobytes()[:6]) for place in range(len(found))] == found
    return found


def epoch(pipeline):
    return [number for batch in pipeline for number in of_batch(batch)]


def large_shards(web, count=16):
    """Indexed shards of 256 KiB of data each. Gives their pattern and their size together."""
    dali.index_shards(write_shards(web.folder, count, 8, lambda number: (b"%06d" % number).ljust(32768)))
    return f"{web.url}/{{000..{count - 1:03}}}.tar", sum(path.stat().st_size for path in web.folder.glob("*.tar"))


def small_files(web, count=40):
    for number in range(count):
        (web.folder / f"{number}.bin").write_bytes(b"%d" % number)
    return [f"{web.url}/{number}.bin" for number in range(count)]


def contents(files, settings=None, **arguments):
    return graph(lambda: fn.readers.file(files=files, **arguments)[0], 4, **settings or {})


def texts(batches):
    return [int(batch.at(place).tobytes()) for (batch,) in batches for place in range(len(batch))]


@pytest.mark.parametrize("fault", [429, 500, 503, "reset", "short", "always 200"])
def test_passing_faults_lose_nothing(web, fault):
    write_shards(web.folder)
    web.fault = lambda request: fault if request.number % 2 == 0 and request.number < 60 else None
    assert epoch(numbers(web.url + "/{000..003}.tar")) == list(range(100))
    web.requests.clear()
    assert texts(contents(small_files(web))) == list(range(40))


@pytest.mark.parametrize(("fault", "cause"), [(503, "503"), (403, "403"), ("reset", ""), ("silence", "")])
def test_an_outage_is_no_bad_sample_and_the_batch_is_tried_again(web, fault, cause):
    web.fault = lambda request: fault if request.path == "/9.bin" else None
    pipeline = contents(small_files(web), {"max_bad_samples": 40}, storage_options={"retry_seconds": 0.1})
    assert texts([pipeline.run(), pipeline.run()]) == list(range(8))
    with pytest.raises(dali.DaliError, match=f"(?s)readers.file.*9.bin.*{cause}"):
        pipeline.run()
    web.fault = lambda _: None
    assert texts(pipeline.run() for _ in range(8)) == list(range(8, 40))


def test_a_missing_object_is_a_bad_sample(web):
    files = small_files(web)
    (web.folder / "9.bin").unlink()
    assert texts(contents(files, {"max_bad_samples": 1})) == [*range(9), *range(10, 40)]


@pytest.mark.parametrize("change", ["same size", "longer", "gone"])
def test_a_shard_that_changes_is_an_error(web, change):
    write_shards(web.folder)
    pipeline = numbers(web.url + "/{000..003}.tar", settings={"max_bad_samples": 100})
    assert len(epoch(pipeline)) == 100
    shard = web.folder / "002.tar"
    shard.write_bytes(shard.read_bytes().replace(b"000060" * 2, b"999999" * 2) + bytes(512 * (change == "longer")))
    if change == "gone":
        shard.unlink()
    with pytest.raises(dali.DaliError, match=r"002\.tar has (changed|gone)"):
        epoch(pipeline)


def test_a_stale_index_is_an_error(web):
    pattern, _ = large_shards(web, 2)
    write_shards(web.folder, 2, 9)
    with pytest.raises(dali.DaliError, match="run `dali index` again"):
        epoch(numbers(pattern))


def test_a_server_without_ranges_serves_files_and_is_refused_for_shards(web):
    web.fault = lambda _: "no ranges"
    with pytest.raises(dali.DaliError, match="does not serve ranges"):
        epoch(numbers(large_shards(web)[0]))
    assert texts(contents(small_files(web))) == list(range(40))
    with pytest.raises(dali.DaliError, match="no listing"):
        epoch(numbers(web.url + "/*.tar"))


def test_opening_with_an_index_touches_no_shard(web):
    pattern, _ = large_shards(web)
    pipeline = numbers(pattern, name="shards", storage_options={"read_ahead_mib": 0.5})
    pipeline.build()
    assert pipeline.epoch_size("shards") == 128
    assert web.requests[0].path == "/dali-index.json"
    assert of_batch(pipeline.run()) == list(range(5))
    web.wait_until_quiet()
    assert len({request.path for request in web.requests if request.path.endswith(".tar")}) <= 6


def test_counts_of_samples_serve_in_place_of_an_index(web):
    write_shards(web.folder)
    counts = {f"{shard:03}.tar": 25 for shard in range(4)}
    (web.folder / "sizes.json").write_text(json.dumps(counts))
    assert sorted(epoch(numbers(web.url + "/{000..003}.tar", random_shuffle=True))) == list(range(100))
    assert web.bytes_sent() < 1.1 * sum(path.stat().st_size for path in web.folder.glob("*.tar"))
    (web.folder / "sizes.json").write_text(json.dumps(counts | {"003.tar": 24}))
    with pytest.raises(dali.DaliError, match=r"003\.tar has 25 samples, but is listed with 24"):
        epoch(numbers(web.url + "/{000..003}.tar"))


def test_each_rank_fetches_its_own_share(web):
    (pattern, size), seen = large_shards(web), []
    for rank in range(4):
        web.requests.clear()
        seen += epoch(numbers(pattern, random_shuffle=True, shard_id=rank, num_shards=4))
        assert web.bytes_sent() <= size / 4
        assert len(web.requests) <= 1 + 2 * 4
    assert seen != sorted(seen) == list(range(128))


def test_a_resumed_epoch_fetches_only_what_is_left(web):
    pattern, size = large_shards(web)
    whole, broken = (numbers(pattern, 8, {"enable_checkpointing": True}, random_shuffle=True) for _ in range(2))
    order, first = epoch(whole), [number for _ in range(14) for number in of_batch(broken.run())]
    state = broken.checkpoint()
    web.wait_until_quiet()
    web.requests.clear()
    assert first + epoch(numbers(pattern, 8, {"checkpoint": state}, random_shuffle=True)) == order
    assert web.bytes_sent() < size / 4


def test_the_disk_cache_is_shared_and_bounded(web, tmp_path_factory):
    (pattern, size), files, cache = large_shards(web), small_files(web), tmp_path_factory.mktemp("cache")
    options = {"cache_dir": cache}
    for pipeline, read in [
        (numbers(pattern, random_shuffle=True, storage_options=options), epoch),
        (contents(files, random_shuffle=True, storage_options=options), texts),
    ]:
        first = read(pipeline)
        web.requests.clear()
        assert sorted(read(pipeline)) == sorted(first)
        assert web.requests == []
    assert epoch(numbers(pattern, storage_options=options)) == list(range(128))
    assert web.bytes_sent() <= 16, "a later run asks only whether the shards have changed"

    for entry in cache.glob("*/*/*"):
        entry.write_bytes(entry.read_bytes()[::-1])
    assert epoch(numbers(pattern, storage_options=options)) == list(range(128))

    small = tmp_path_factory.mktemp("small")
    assert epoch(numbers(pattern, storage_options={"cache_dir": small, "cache_mib": 1})) == list(range(128))
    assert 0 < sum(entry.stat().st_size for entry in small.glob("*/*/*")) <= 2**20 < size


def test_the_disk_cache_never_serves_an_earlier_content(web, tmp_path_factory):
    files, options = small_files(web, 4), {"cache_dir": tmp_path_factory.mktemp("cache")}
    assert texts(contents(files, storage_options=options)) == [0, 1, 2, 3]
    (web.folder / "2.bin").write_bytes(b"7")
    assert texts(contents(files, storage_options=options)) == [0, 1, 7, 3]


def test_secrets_are_sent_and_never_shown(web, tmp_path_factory):
    write_shards(web.folder)
    out, pattern = tmp_path_factory.mktemp("out"), web.url + "/{000..003}.tar?sig=SECRET%2F1"
    options = {"bearer_token": "SECRET2", "retry_seconds": 0}
    pipeline = numbers(pattern, settings={"enable_checkpointing": True, "profile": True}, storage_options=options)
    assert len(epoch(pipeline)) == 100
    assert {(it.query, it.headers["authorization"]) for it in web.requests} == {("sig=SECRET%2F1", "Bearer SECRET2")}
    pipeline.save(out / "pipeline.json")
    pipeline.save_trace(out / "trace.json")
    shown = [pipeline.checkpoint(), pipeline.explain(), pipeline.statistics(), *map(type(out).read_text, out.iterdir())]
    for fault in [403, 404, 500, "reset", "short"]:
        web.fault = lambda _, fault=fault: fault
        with pytest.raises(dali.DaliError) as failure:
            epoch(numbers(pattern, storage_options=options))
        shown.append(failure.value)
    assert "SECRET" not in str(shown)
    with pytest.raises(dali.DaliError, match="give the address again"):
        dali.Pipeline.load(out / "pipeline.json").run()

    web.fault = lambda _: None
    signed_anew = numbers(pattern.replace("SECRET", "NEW"), settings={"checkpoint": pipeline.checkpoint()})
    assert of_batch(signed_anew.run()) == list(range(5))


def test_ctrl_c_and_close_do_not_wait_for_the_network(web):
    """Waiting would last until the end of the test run, since the server stays silent."""

    def interrupt_once(_):
        if is_first.acquire(blocking=False):
            _thread.interrupt_main()
        return "silence"

    # A job in the background starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    web.fault, options = interrupt_once, {"retry_seconds": 1e5}
    for pipeline in [
        contents(small_files(web), storage_options=options),
        numbers(web.url + "/0.tar", storage_options=options),
    ]:
        is_first = threading.Lock()
        with pytest.raises(KeyboardInterrupt):
            pipeline.run()
        pipeline.close()


def test_a_forked_child_reads_after_its_parent_has(web):
    files = small_files(web)
    assert texts(contents(files)) == list(range(40))
    halves = on_ranks(2, lambda rank: texts(contents(files, shard_id=rank, num_shards=2)), joins=False)
    assert halves == [list(range(20)), list(range(20, 40))]


def test_names_in_a_list_stay_names(web):
    names = ["a b.bin", "50%.bin", "what?.bin", "#1+é.bin"]
    for number, name in enumerate(names):
        (web.folder / name).write_bytes(b"%d" % number)
    (web.folder / "list.csv").write_text("path,label\n" + "".join(f'"{name}",0\n' for name in names))
    assert texts(contents(None, file_list=web.url + "/list.csv")) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("ftp://127.0.0.1/0.tar", {}, "the schemes are"),
        ("http://user:word@127.0.0.1/0.tar", {}, "a password cannot"),
        ("0.tar", {"retries": 3}, "`retries`, which is unknown"),
        ("0.tar", {"max_requests": 0}, "`max_requests`.*from 1"),
        ("0.tar", {"cache_mib": 1}, "needs `cache_dir`"),
    ],
)
def test_bad_addresses_and_options_are_named(path, options, message):
    with pytest.raises(dali.DaliError, match=message):
        numbers(path, storage_options=options).build()

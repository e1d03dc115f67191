import numpy as np

from dali_rs import Pipeline, fn
from dali_rs.plugin.ray import Stage


def test_a_pipeline_is_a_stage_of_ray_data(photos, tmp_path, monkeypatch):
    # Without this file, Ray asks cloud metadata services where it runs, even with usage reporting off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("cluster_name: test\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    # With no cluster, Ray listens on loopback alone.
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "0")
    import ray

    with Pipeline(3, 1, None) as pipeline:
        pipeline.set_outputs(fn.resize(fn.decoders.image(fn.external_source(name="file")), size=5))
    files = [path.read_bytes() for path in sorted(photos.glob("*/*"))]
    ray.init(
        address="local", _node_ip_address="127.0.0.1", num_cpus=2, include_dashboard=False, object_store_memory=10**8
    )
    try:
        rows = ray.data.from_items(
            [{"file": file, "index": index} for index, file in enumerate(files)], override_num_blocks=2
        )
        pool = ray.data.ActorPoolStrategy(size=1)
        rows = rows.map_batches(Stage, fn_constructor_args=(pipeline, ["image"]), batch_size=4, compute=pool).take_all()
    finally:
        ray.shutdown()
    assert sorted(row["index"] for row in rows) == list(range(11))
    for row in rows:
        assert np.array_equal(row["image"], pipeline.run(file=[files[row["index"]]])[0].at(0))


def test_a_stage_takes_an_empty_batch():
    with Pipeline(3, 1, None) as pipeline:
        pipeline.set_outputs(fn.decoders.image(fn.external_source(name="file")))
    columns = Stage(pipeline, ["image"])({"file": np.empty(0, object), "index": np.empty(0, int)})
    assert {name: len(column) for name, column in columns.items()} == {"index": 0, "image": 0}

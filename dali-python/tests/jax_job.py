"""The JAX plug-in on two devices of the CPU. JAX's threads must stay out of a process that forks, so it runs apart."""

import os

os.environ.update(JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=2")

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dali_rs import fn
from dali_rs.plugin import jax as plugin
from dali_rs.plugin.jax.clu import peekable_data_iterator


def labelled(shard_id=0, num_shards=1):
    _, labels = fn.readers.file(
        files=[__file__] * 8, labels=range(8), shard_id=shard_id, num_shards=num_shards, name="R"
    )
    return plugin.fn.jax_function(jax.jit(lambda batch: batch[:, 0] * 10))(labels)


def epoch(iterator):
    return [step["n"].tolist() for step in iterator]


settings = {"output_map": ["n"], "reader_name": "R", "auto_reset": True}
single = plugin.data_iterator(**settings)(labelled)(batch_size=4)
assert epoch(single) == epoch(single) == [[0, 10, 20, 30], [40, 50, 60, 70]]
assert isinstance(next(single)["n"], jax.Array)
resumed = plugin.data_iterator(labelled, **settings)(batch_size=4, checkpoints=single.checkpoints())
assert epoch(resumed) == [[40, 50, 60, 70]]

mapped = plugin.data_iterator(labelled, devices=jax.devices(), **settings)(batch_size=4)
assert jax.pmap(lambda it: it + 1)(next(mapped)["n"]).tolist() == [[1, 11], [41, 51]]

sharding = NamedSharding(Mesh(np.array(jax.devices()[::-1]), ["batch"]), PartitionSpec("batch"))
sharded = peekable_data_iterator(labelled, sharding=sharding, **settings)(batch_size=4)
assert sharded.peek()["n"].sharding == sharding
assert sharded.element_spec["n"].shape == (4,)
assert epoch(sharded) == [[0, 10, 40, 50], [20, 30, 60, 70]]
print("done")

"""DALI's iterator for JAX."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from dali_rs.pipeline import Pipeline, pipeline_def
from dali_rs.plugin.base_iterator import LastBatchPolicy, _DaliBaseIterator
from dali_rs.tensors import TensorList, TensorListGPU


def _to_jax(batch: TensorList) -> Any:
    """A copy, since JAX computes later and takes its arrays never to change."""
    return (
        jax.dlpack.from_dlpack(batch, copy=True)
        if isinstance(batch, TensorListGPU)
        else jax.numpy.array(np.asarray(batch))
    )


def _local_devices(sharding: Any) -> list[Any]:
    """In the order of their parts of a batch."""
    parts = sharding.addressable_devices_indices_map((len(sharding.device_set),))
    return sorted(parts, key=lambda device: parts[device][0].start or 0)


def _sharded(parts: list[Any], sharding: Any) -> Any:
    shape = (len(parts[0]) * len(sharding.device_set), *parts[0].shape[1:])
    placed = [jax.device_put(*pair) for pair in zip(parts, _local_devices(sharding), strict=True)]
    return jax.make_array_from_single_device_arrays(shape, sharding, placed)


class DALIGenericIterator(_DaliBaseIterator):
    """Each step is a dict from `output_map` to arrays.

    Several pipelines give a first axis with one entry for each, as `pmap` takes. With `sharding`, there is a
    pipeline for each of its local devices, and their batches are the parts of one array.
    """

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str],
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
        sharding: Any = None,
    ) -> None:
        count, self._sharding = 1 if isinstance(pipelines, Pipeline) else len(pipelines), sharding
        if sharding is not None and count != len(sharding.addressable_devices):
            raise ValueError(
                f"there are {count} pipelines for the {len(sharding.addressable_devices)} local devices of `sharding`"
            )
        if last_batch_policy == LastBatchPolicy.PARTIAL and (count > 1 or sharding is not None):
            raise ValueError("several devices need batches of one size, so `last_batch_policy` cannot be PARTIAL")
        self._name_outputs(output_map)
        super().__init__(pipelines, size, reader_name, auto_reset, None, last_batch_padded, last_batch_policy)

    def _convert(self, pipeline: int, output: int, batch: TensorList) -> Any:
        return _to_jax(batch)

    def __next__(self) -> Any:
        steps = super().__next__()
        return {name: self._joined([step[name] for step in steps]) for name in self.output_map}

    def _joined(self, parts: list[Any]) -> Any:
        if self._sharding is not None:
            return _sharded(parts, self._sharding)
        devices = [it.device for it in parts] if len({it.device for it in parts}) == len(parts) else jax.local_devices()
        if len(parts) == 1 or len(devices) < len(parts):
            return parts[0] if len(parts) == 1 else jax.numpy.stack(parts)
        mesh = jax.sharding.Mesh(np.array(devices[: len(parts)]), ["device"])
        return _sharded(
            [it[None] for it in parts], jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("device"))
        )


def decorator_for(kind: type[DALIGenericIterator]) -> Callable[..., Any]:
    names = [name for name in inspect.signature(DALIGenericIterator).parameters if name != "pipelines"]

    def decorate(
        pipeline_fn: Callable[..., Any] | None = None, *leading: Any, devices: Any = None, **given: Any
    ) -> Any:
        """Turns a function that defines a graph into one that makes an iterator.

        The decorator takes the iterator's arguments, and the new function those and `Pipeline`'s. With `sharding`
        or `devices` there is a pipeline for each local device: `batch_size` is then that of all devices together,
        and the function is also given `shard_id` and `num_shards`.
        """
        given |= zip(names, leading, strict=False)
        if pipeline_fn is None:
            return functools.partial(decorate, devices=devices, **given)
        make = pipeline_fn if getattr(pipeline_fn, "_is_pipeline_def", False) else pipeline_def(pipeline_fn)

        @functools.wraps(pipeline_fn)
        def create(*args: Any, checkpoints: Sequence[Any] | None = None, **kwargs: Any) -> DALIGenericIterator:
            own = given | {name: kwargs.pop(name) for name in names if name in kwargs}
            sharding = own.get("sharding")
            if sharding is None and devices is None:
                return kind(make(*args, **kwargs | ({"checkpoint": checkpoints[0]} if checkpoints else {})), **own)
            if sharding is not None and devices is not None:
                raise ValueError("`sharding` and `devices` cannot be used together")
            every = list(devices) if sharding is None else list(sharding.mesh.devices.flat)
            if kwargs.get("batch_size", 1) % len(every):
                raise ValueError(f"`batch_size` must be a multiple of the {len(every)} devices")
            kwargs |= {"batch_size": kwargs["batch_size"] // len(every), "num_shards": len(every)}
            local = (
                [it for it in every if it.process_index == jax.process_index()]
                if sharding is None
                else _local_devices(sharding)
            )
            pipelines = []
            for device, checkpoint in zip(local, checkpoints or [None] * len(local), strict=True):
                device_id = None if device.platform == "cpu" else device.local_hardware_id
                pipelines.append(
                    make(
                        *args,
                        **kwargs | {"shard_id": every.index(device), "device_id": device_id, "checkpoint": checkpoint},
                    )
                )
            return kind(pipelines, **own)

        return create

    return decorate


data_iterator = decorator_for(DALIGenericIterator)

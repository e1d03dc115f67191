"""What the tests of training share."""

import multiprocessing.connection
import os
import socket
import traceback
from pathlib import Path

import numpy as np
import torch

from dali_rs import fn, pipeline_def

ROOT = Path(__file__).parents[2]


class Numbers:
    """A data set whose items are `make(index)`."""

    def __init__(self, count, make=np.int64):
        self.count, self.make = count, make

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def graph(define, batch_size=1, **settings):
    return pipeline_def(define, batch_size=batch_size, **{"num_threads": 2, "device_id": None} | settings)()


def numbered(count, **arguments):
    """A reader of files whose labels number the samples."""
    return fn.readers.file(files=[ROOT / "LICENSE-MIT"] * count, labels=range(count), **arguments)[1]


def values(steps):
    """The numbers in the first output of each step."""
    return [value for step in steps for value in np.asarray(step[0]).ravel().tolist()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _as_rank(job, rank, environment, joins, sender):
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    try:
        if joins:
            torch.distributed.init_process_group("gloo")
        result = job(rank)
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        sender.send((result, None))
    except BaseException:
        sender.send((None, traceback.format_exc()))


def on_ranks(ranks, job, joins=True):
    """What `job(rank)` gives in each of `ranks` forked processes, with the environment that torchrun sets."""
    environment = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    environment |= {"WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks)}
    context, lines, results = multiprocessing.get_context("fork"), [], {}
    processes = []
    try:
        for rank in range(ranks):
            receiver, sender = context.Pipe(duplex=False)
            processes.append(context.Process(target=_as_rank, args=(job, rank, environment, joins, sender)))
            processes[-1].start()
            sender.close()
            lines.append(receiver)
        while waiting := [line for line in lines if line not in results]:
            ready = multiprocessing.connection.wait(waiting, 120)
            assert ready, "the ranks hang"
            results[ready[0]], failure = ready[0].recv()
            assert failure is None, failure
    finally:
        for process in processes:
            process.kill()
            process.join()
    return [results[line] for line in lines]

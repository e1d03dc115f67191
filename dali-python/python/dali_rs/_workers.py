"""Worker processes, for Python code that holds the GIL."""

import gc
import multiprocessing
import os
import pickle
import random
import signal
import socket
import sys
import tempfile
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO, Any

import numpy as np

from dali_rs import _native, _seeding

#: Takes the epoch, the index and whether its arrays may be shared. Gives the outputs, or None at the end.
Produce = Callable[[int, int, bool], list[Any] | None]

_MOST = 1024


@dataclass(frozen=True)
class Workers:
    """A pipeline's `py_num_workers`, `py_start_method` and `py_callback_pickler`."""

    count: int | None = None
    method: str = "fork" if sys.platform == "linux" else "spawn"
    dumps: Callable[[Any], bytes] | None = None

    def __post_init__(self) -> None:
        if self.method not in ("fork", "spawn", "thread"):
            raise ValueError(f"`py_start_method` must be 'fork', 'spawn' or 'thread', but is {self.method!r}")
        if not 0 <= (self.count or 0) <= _MOST:
            raise ValueError(f"`py_num_workers` must be from 0 to {_MOST}, but is {self.count}")

    @property
    def are_processes(self) -> bool:
        # A daemon, such as a worker of another loader, may have no children.
        is_able = hasattr(_native, "serve") and not multiprocessing.current_process().daemon
        return is_able and self.count != 0 and self.method != "thread"

    def fetcher(self, graph: _native.Graph, produce: Produce, count: int, is_batchwise: bool) -> _native.Fetcher:
        """Starts `count` processes. They end when the graph's pipeline does."""
        processes = _Processes()
        lines = [processes.start(self, produce, is_batchwise) for _ in range(count)]
        descriptors = [(line.fileno(), memory.fileno()) for line, memory in lines]
        fetcher = _native.fetcher_in_processes(graph, descriptors, is_batchwise, processes.ending, _raise)
        for line, memory in lines:
            line.close()
            memory.close()
        return fetcher

    def call_apart(self, function: Callable[[], Any]) -> Any:
        """Calls `function` in a process of its own, so that what it opens is not inherited by the workers."""
        processes, (receiver, sender) = _Processes(), multiprocessing.Pipe(duplex=False)
        with receiver, sender, _shared_file() as memory:
            processes.run(self, _answer_once, _Parcel(function, memory, self.dumps), sender)
            sender.close()
            try:
                result, raised = pickle.loads(receiver.recv_bytes())
            except EOFError:
                raise RuntimeError(f"a worker process {processes.ending(0, 5)}") from None
            finally:
                processes.stop()
        return _raise(raised) if raised else result


def _shared_file() -> IO[bytes]:
    # Unlike /dev/shm, this has no name to clean up and no small limit in containers.
    return open(os.memfd_create("dali-worker"), "r+b", 0) if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


@dataclass
class _Parcel:
    """A worker's function and its shared file.

    Under spawn the function travels in that file. In the start-up pipe, a large one would block the parent for
    ever if the child died before reading it.
    """

    function: Any
    memory: IO[bytes]
    dumps: Callable[[Any], bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickled = (self.dumps or reduction.ForkingPickler.dumps)(self.function)
        except Exception as error:
            error.add_note("with `py_start_method='spawn'`, a parallel source or data set must pickle")
            raise
        with open(self.memory.fileno(), "wb", closefd=False) as file:
            file.write(pickled)
        return _unpack, (reduction.DupFd(self.memory.fileno()),)


def _unpack(descriptor: Any) -> _Parcel:
    memory = open(descriptor.detach(), "r+b")
    memory.seek(0)
    return _Parcel(pickle.load(memory), memory)


class _Processes:
    def __init__(self) -> None:
        self._all: list[Any] = []
        self.stop = weakref.finalize(self, _stop, self._all, os.getpid())

    def run(self, workers: Workers, target: Callable[..., None], *arguments: Any) -> None:
        context: Any = multiprocessing.get_context(workers.method)
        process = context.Process(target=target, args=(*arguments, os.getpid()), name="dali-worker", daemon=True)
        process.start()
        self._all.append(process)

    def start(self, workers: Workers, produce: Produce, is_batchwise: bool) -> tuple[socket.socket, IO[bytes]]:
        (own, other), memory = socket.socketpair(), _shared_file()
        with other:
            self.run(workers, _serve, _Parcel(produce, memory, workers.dumps), other, is_batchwise)
        return own, memory

    def ending(self, worker: int, wait: float) -> str | None:
        """How the worker has ended, if it does within `wait` seconds."""
        self._all[worker].join(wait)
        if (status := self._all[worker].exitcode) is None or status >= 0:
            return None if status is None else f"exited with status {status}"
        advice = "; the system may be out of memory" if -status == signal.SIGKILL else ""
        return f"was killed by signal {-status} ({signal.strsignal(-status)}){advice}"


def _stop(processes: list[Any], parent: int) -> None:
    for process in processes if parent == os.getpid() else []:
        process.kill()
        process.join(5)


def _become_worker(parent: int) -> None:
    _native.end_with(parent)
    # Ctrl-C reaches the whole process group, and is for the parent to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A collection would copy the parent's pages, and finalise its garbage.
    gc.freeze()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _serve(parcel: _Parcel, line: socket.socket, is_batchwise: bool, parent: int) -> None:
    _become_worker(parent)

    def answer(epoch: int, index: int, seed: int) -> list[Any] | bytes | None:
        # An item's random numbers must not depend on which worker has it.
        random.seed(seed)
        np.random.seed(seed & 0xFFFFFFFF)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        _seeding.item_seed = seed
        try:
            return parcel.function(epoch, index, True)  # type: ignore[no-any-return]
        except Exception as error:
            return _pickled(error)

    _native.serve((line.fileno(), parcel.memory.fileno()), is_batchwise, answer)


def _answer_once(parcel: _Parcel, sender: Connection, parent: int) -> None:
    _become_worker(parent)
    try:
        answer = pickle.dumps((parcel.function(), None))
    except Exception as error:
        answer = pickle.dumps((None, _pickled(error)))
    sender.send_bytes(answer)


def _pickled(error: Exception) -> bytes:
    trace = "in a worker process:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    return pickle.dumps((copy, trace))


def _raise(pickled: bytes) -> None:
    error, trace = pickle.loads(pickled)
    error.add_note(trace)
    raise error

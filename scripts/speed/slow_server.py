"""A web server on loopback that answers late. It shares the cores with its client, so it does little else."""

import asyncio
import contextlib
import functools
import mmap
import multiprocessing
import re
import socket
from collections.abc import Iterator
from pathlib import Path


@functools.cache
def _contents(path: Path) -> memoryview:
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


@functools.cache
def _find(folder: Path, name: bytes) -> memoryview | None:
    """`copy-N-NAME` is another name of `NAME`, so that a few files make a large data set."""
    path = folder / re.sub(rb"copy-\d+-", b"", name).decode()
    return _contents(path) if path.is_file() else None


def _run(listener: socket.socket, folder: Path, delay: float) -> None:
    async def answer(connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with connection, contextlib.suppress(OSError):
            while request := await loop.sock_recv(connection, 4096):
                await asyncio.sleep(delay)
                data, head = _find(folder, request.split(b" ", 2)[1][1:]), "200 OK"
                if data is None:
                    data, head = memoryview(b""), "404 Not Found"
                elif wanted := re.search(rb"bytes=(\d+)-(\d+)", request):
                    start, end = int(wanted[1]), min(int(wanted[2]) + 1, len(data))
                    data, head = data[start:end], f"206 OK\r\nContent-Range: bytes {start}-{end - 1}/{len(data)}"
                head = f'HTTP/1.1 {head}\r\nETag: "1"\r\nContent-Length: {len(data)}\r\n\r\n'
                connection.send(head.encode(), socket.MSG_MORE if data else 0)
                await loop.sock_sendall(connection, data)

    async def accept() -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                tasks.create_task(answer(connection))

    listener.setblocking(False)
    asyncio.run(accept())


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    """The address of `folder`."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.get_context("fork").Process(target=_run, args=(listener, folder, delay), daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()

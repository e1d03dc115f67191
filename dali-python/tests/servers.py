"""Servers on loopback that misbehave on request, and shards to put on them."""

import hashlib
import http.client
import io
import re
import socket
import struct
import tarfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    number: int
    path: str
    query: str
    headers: dict
    sent: int = 0


class Server(ThreadingHTTPServer):
    """Serves `folder`, or passes requests on to the port `upstream`.

    `fault(request)` gives None, a status, "reset", "short", "silence", "no ranges" or "always 200".
    """

    request_queue_size, daemon_threads = 1024, True

    def __init__(self, folder=None, upstream=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.upstream, self.url = folder, upstream, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.fault, self.lock, self.closed = [], lambda _: None, threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """Clients hang up when they are closed."""

    def bytes_sent(self, ending=".tar"):
        return sum(request.sent for request in self.requests if request.path.endswith(ending))

    def wait_until_quiet(self):
        count = None
        while count != len(self.requests):
            count = len(self.requests)
            time.sleep(0.3)


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(len(self.server.requests), unquote(address.path), address.query, headers)
            self.server.requests.append(request)
        fault = self.server.fault(request)
        if fault == "silence":
            self.server.closed.wait()
        if fault in ("reset", "silence"):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        if isinstance(fault, int):
            # Real stores quote the request in their refusals.
            status, headers, data = fault, {}, f"<Error><Code>Planned</Code>{self.path} {headers}</Error>".encode()
        elif self.server.upstream:
            status, headers, data = self.passed_on(body)
        else:
            status, headers, data = self.file(request, fault != "no ranges")
        self.send_response_only(200 if (fault, status) == ("always 200", 206) else status)
        for name, value in (headers | {"content-length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = fault == "short"
        data = data[: len(data) // 2] if fault == "short" else data
        request.sent = len(data)
        self.wfile.write(data)

    do_PUT = do_GET

    def passed_on(self, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        connection.request(self.command, self.path, body, dict(self.headers))
        answer = connection.getresponse()
        headers = {name.lower(): value for name, value in answer.getheaders() if name.lower() != "connection"}
        data = answer.read()
        connection.close()
        return answer.status, headers, data

    def file(self, request, has_ranges):
        if not (path := self.server.folder / request.path[1:]).is_file():
            return 404, {}, b""
        data = path.read_bytes()
        headers = {"etag": f'"{hashlib.md5(data).hexdigest()}"', "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if not (has_ranges and (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", "")))):
            return 200, headers, data
        start, end = int(wanted[1]), min(len(data), int(wanted[2]) + 1)
        if start >= len(data):
            return 416, {}, b""
        return 206, headers | {"content-range": f"bytes {start}-{end - 1}/{len(data)}"}, data[start:end]


def write_shards(folder, count=4, each=25, make=lambda number: b"%06d" % number * 100):
    """Shards `000.tar` and so on, whose samples have a `bin` and their number as `cls`."""
    folder.mkdir(parents=True, exist_ok=True)
    for shard in range(count):
        with tarfile.open(folder / f"{shard:03}.tar", "w") as archive:
            for number in range(shard * each, (shard + 1) * each):
                for extension, data in [("bin", make(number)), ("cls", b"%d" % number)]:
                    member = tarfile.TarInfo(f"{number:06}.{extension}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
    return folder

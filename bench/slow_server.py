"""A web server on loopback that waits before each answer, as a distant one would, and counts."""

import contextlib
import http.server
import itertools
import math
import os
import re
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.system import Figures

DELAY = 0.02


class SlowServer(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=str(root)), False)
        self.socket.bind(self.server_address)  # The usual way asks for the host's name.
        self.server_activate()
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.bodies: list[int] = []  # The bytes that were sent of each file that was asked for.
        self._asked_at: list[float] = []

    def wait(self) -> None:
        self._asked_at.append(time.monotonic())
        time.sleep(DELAY)

    def take_figures(self) -> Figures:
        """Since the last call: requests, bytes, and the time for which any request had to wait."""
        times, self._asked_at = sorted(self._asked_at), []
        sent, self.bodies = sum(self.bodies), []
        gaps = (later - earlier for earlier, later in itertools.pairwise([*times, math.inf]))
        waited = sum(min(gap, DELAY) for gap in gaps)
        return {"requests": len(times), "mb": sent / 1e6, "waited": waited}


class _Handler(http.server.SimpleHTTPRequestHandler):
    """The base class lists folders, which rclone needs. The kernel sends the files' bytes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SlowServer

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def parse_request(self) -> bool:
        self.server.wait()
        return super().parse_request()

    def do_GET(self) -> None:
        path = Path(self.translate_path(self.path))
        if not path.is_file():
            return super().do_GET()
        status = path.stat()
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start = int(asked[1]) if asked else 0
        end = min(int(asked[2]) + 1, status.st_size) if asked and asked[2] else status.st_size
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{status.st_size}")
        self.send_header("Content-Length", str(end - start))
        self.send_header("ETag", f'"{status.st_mtime_ns}"')
        self.send_header("Last-Modified", self.date_time_string(int(status.st_mtime)))
        self.end_headers()
        at = start
        with path.open("rb") as file:
            try:
                while at < end:
                    at += os.sendfile(
                        self.wfile.fileno(), file.fileno(), at, min(end - at, 1 << 20)
                    )
            finally:
                self.server.bodies.append(at - start)
        return None


@contextlib.contextmanager
def serving(root: Path) -> Iterator[SlowServer]:
    with SlowServer(root) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

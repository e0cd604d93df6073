"""A proxy before a server on loopback, which delays, counts and spoils its answers."""

import contextlib
import dataclasses
import http.client
import http.server
import socket
import threading
import time
from email.utils import formatdate


@dataclasses.dataclass
class Request:
    method: str
    path: str  # With the query.
    headers: dict  # Names in lower case. A fault may change these and the path.
    sent: int = 0  # Bytes of the answer's body.
    is_answered: bool = False


@dataclasses.dataclass
class Reply:
    """Answers in the server's place."""

    status: int
    headers: dict = dataclasses.field(default_factory=dict)
    body: bytes = b""


@dataclasses.dataclass
class Cut:
    """Closes the connection after so many bytes of the body; with None, before the headers."""

    after: int | None = None


class Stall(Cut):
    """Falls silent there instead, until the client gives up."""


def s3_error(status, code, message="", **headers):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Reply(status, headers, body.encode())


class Proxy(http.server.ThreadingHTTPServer):
    """A context manager that listens at `url`. It keeps the Host header, so signatures hold.

    `fault` gets each Request, and returns a Reply, a Cut, a Stall, or None to pass it on."""

    request_queue_size = 256

    def __init__(self, upstream, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)  # The usual way asks for the host's name.
        self.server_activate()
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.upstream = upstream.removeprefix("http://")
        self.delay = delay
        self.fault = lambda request: None
        self.pace = lambda request: 0  # Seconds that reading each 64 KiB of its body takes.
        # The Date of answers with data. It is ahead, so that a file just written counts as settled.
        self.clock = lambda: time.time() + 60
        self.reset()

    def reset(self):
        self.requests = []
        self.connections = 0

    @property
    def bytes_sent(self):
        """Of all bodies since the last reset, listings included."""
        return sum(request.sent for request in self.requests)

    @property
    def data_sent(self):
        """Of those that were asked for with a range."""
        return sum(request.sent for request in self.requests if "range" in request.headers)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        self.upstream = http.client.HTTPConnection(self.server.upstream)
        with contextlib.closing(self.upstream), contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers)
        length = int(headers.get("content-length", 0))
        body = self.read_body(length, self.server.pace(request))
        if len(body) < length:
            raise ConnectionAbortedError
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        fault = self.server.fault(request)
        reply = fault if isinstance(fault, Reply) else self.forward(request, body)
        if not isinstance(fault, Cut):
            return self.send(request, reply, len(reply.body))
        if fault.after is not None:
            self.send(request, reply, fault.after)
        if isinstance(fault, Stall):
            self.connection.recv(1, socket.MSG_PEEK)
        self.close_connection = True

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def read_body(self, length, pace):
        if not pace:
            return self.rfile.read(length)
        pieces = []
        for start in range(0, length, 65536):
            time.sleep(pace)
            pieces.append(self.rfile.read(min(65536, length - start)))
        return b"".join(pieces)

    def forward(self, request, body):
        self.upstream.request(request.method, request.path, body or None, request.headers)
        response = self.upstream.getresponse()
        headers = dict(response.getheaders())
        if response.status in (200, 206):
            headers["Date"] = formatdate(self.server.clock(), usegmt=True)
        return Reply(response.status, headers, response.read())

    def send(self, request, reply, length):
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(reply.body))
        request.sent, request.is_answered = min(length, len(reply.body)), True
        self.end_headers()
        self.wfile.write(memoryview(reply.body)[:length])

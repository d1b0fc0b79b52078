"""The tests' ways to the server: directly, and through a relay that fails as it is told."""

import json
import select
import socket
import socketserver
import ssl
import threading
import time
import urllib.request
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import sandq

T = TypeVar("T")
ROOT = Path(__file__).parents[3]
FOREVER = "import signal; print('started', flush=True); signal.pause()"


@dataclass
class Dev:
    url: str
    key: str

    def call(self, path: str, body: object = None) -> Any:
        """Calls the API without the client."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Authorization": f"Bearer {self.key}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def tenant(self, **quota: int) -> sandq.Client:
        made = self.call("/v1/tenants", {"name": f"t{uuid.uuid4().hex}", "quota": quota})
        return sandq.Client(self.url, made["admin_key"]["secret"])


def new_labels() -> dict[str, str]:
    return {"test": uuid.uuid4().hex}


def eventually(probe: Callable[[], T]) -> T:
    deadline = time.monotonic() + 120
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def started(client: sandq.Client, labels: dict[str, str]) -> sandq.Execution:
    """Waits until the job with these labels has printed."""
    [execution] = eventually(lambda: list(client.executions(labels=labels)))
    next(client.logs(execution))
    return execution


@dataclass
class Fault:
    """Befalls the next request that holds `marker`."""

    marker: bytes
    # The request is passed on, and the connection is cut after this much of the reply.
    cut_after: int = 0
    # Instead, this is the reply, and the server sees nothing.
    answer: bytes | None = None


def refusal(status: int, headers: str = "", body: str = "<html>no</html>") -> bytes:
    return f"HTTP/1.1 {status} No\r\n{headers}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, dev: Dev, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.dev, self.tls = dev, tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.faults: list[Fault] = []
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def client(self, retry_for: float = 60) -> sandq.Client:
        """Gives a client that has been answered once, as one must be to outlast an outage."""
        client = sandq.Client(self.url, self.dev.key, retry_for=retry_for)
        client.runtimes()
        return client

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def finish_request(self, request: Any, client_address: object) -> None:
        self.connections += 1
        with suppress(OSError), socket.create_connection(("127.0.0.1", int(self.dev.url.rsplit(":")[-1]))) as far:
            if self.tls:
                with self.tls.wrap_socket(request, server_side=True) as near:
                    self._pass(near, far)
            else:
                self._pass(request, far)

    def _pass(self, near: socket.socket, far: socket.socket) -> None:
        room = None
        while True:
            source = select.select([near, far], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return None
            if source is far:
                near.sendall(data[:room])
                if room is not None and (room := room - len(data)) < 0:
                    return None
                continue
            if fault := next((fault for fault in self.faults if fault.marker in data), None):
                self.faults.remove(fault)
                if fault.answer is not None:
                    return near.sendall(fault.answer)
                room = fault.cut_after
            far.sendall(data)

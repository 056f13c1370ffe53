"""Starts a server on a free loopback port, and stops it in a way that lets it write its stats."""

import contextlib
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from support import process

HOST = "127.0.0.1"
PATIENCE_S = 30


class Server(NamedTuple):
    pid: int
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), timeout=PATIENCE_S)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def await_listening(server: Server, child: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not process.has_exited(child, 0.02) and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), server.connect():
            return
    raise process.Failed("the server did not start")


@contextlib.contextmanager
def serving(
    make_command: Callable[[int, Path], process.Command], settings: process.Settings
) -> Iterator[Server]:
    """`make_command` gets the port and the server's empty working folder."""
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("a+") as log:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)  # Workers may run as another user.
        command = process.with_settings(settings, make_command(port, folder))
        with process.started(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log) as child:
            server = Server(child.pid, port)
            try:
                await_listening(server, child)
                yield server
                child.send_signal(signal.SIGTERM)
                if not process.has_exited(child, PATIENCE_S) or child.wait() != 0:
                    raise process.Failed(f"the server did not stop cleanly ({child.returncode})")
                if log.seek(0, 2) > 0:
                    raise process.Failed("the server complained")
            except (OSError, process.Failed) as error:
                log.seek(0)
                raise process.Failed(f"{error}; it logged {log.read()[-500:]!r}") from error


def redis_command(port: int, folder: Path) -> process.Command:
    return ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""]


def redis_client(tool: str, server: Server, *arguments: str) -> bytes:
    return process.run([tool, "-h", HOST, "-p", server.port, *arguments]).checked().output


def redis_benchmark(server: Server, requests: int) -> bytes:
    """Returns a CSV table with a row for each of six commands."""
    load = f"-n {requests} -c 16 -r 100000 -d 200 -P 8 -t set,get,lpush,lpop,sadd,hset --csv"
    return redis_client("redis-benchmark", server, *load.split())

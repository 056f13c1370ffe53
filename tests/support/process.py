"""Runs a command with a deadline and measures it, leaving no process behind."""

import contextlib
import os
import re
import resource
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

Word = str | bytes | float | Path
Command = Sequence[Word]
Settings = Mapping[str, str]

SKIPPED = 77  # the exit status of a program or runner that lacks what it needs


class Failed(Exception):
    """A program did not do what it should."""


@dataclass(frozen=True)
class Finished:
    code: int | None  # negative for a signal, None for a timeout
    output: bytes
    stderr: str
    wall_s: float
    cpu_s: float
    peak_mib: float

    @property
    def stdout(self) -> str:
        return self.output.decode()

    def ending(self) -> str:
        """Says how the command ended, with its last words."""
        if self.code is None:
            how = f"timeout after {self.wall_s:.0f} s"
        elif self.code < 0:
            how = f"signal {-self.code} ({signal.strsignal(-self.code)})"
        else:
            how = f"exit code {self.code}"
        return ": ".join([how, *self.stderr.strip().splitlines()[-1:]])

    def checked(self) -> "Finished":
        if self.code != 0:
            raise Failed(self.ending())
        if "cannot be preloaded" in self.stderr:
            raise Failed("the library was not found")
        return self


def assignments(settings: Settings) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


def with_settings(settings: Settings, command: Command) -> list[Word]:
    """Sets variables for `command` alone, so that no launcher in front of it is preloaded."""
    return ["env", *assignments(settings), *command]


def has_exited(child: subprocess.Popen[bytes], timeout_s: float) -> bool:
    """Waits without reaping, so that the child's pid and group id stay ours."""
    handle = os.pidfd_open(child.pid)
    try:
        return bool(select.select([handle], [], [], timeout_s)[0])
    finally:
        os.close(handle)


@contextlib.contextmanager
def started(command: Command, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Starts `command` in a process group of its own, which is killed on the way out."""
    popen.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) if isinstance(word, int | float) else word for word in command]
    with subprocess.Popen(words, start_new_session=True, **popen) as child:
        try:
            yield child
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)


def filled_pipe(text: str) -> BinaryIO:
    ours, theirs = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    with open(theirs, "w") as writer:
        writer.write(text)
    os.set_blocking(ours, True)
    return open(ours, "rb")


def run(
    command: Command,
    settings: Settings = {},
    cwd: Path | None = None,
    timeout_s: float = 120,
    stdin: str | None = None,
) -> Finished:
    """Runs in `cwd`, or else in an empty folder that is removed afterwards. `stdin` has to fit into
    a pipe.

    Peak memory survives fork and exec, so a command started straight from Python would be
    charged for the interpreter. GNU time stands in between."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with (
        contextlib.nullcontext(cwd) if cwd else tempfile.TemporaryDirectory() as folder,
        open(os.devnull) if stdin is None else filled_pipe(stdin) as source,
        tempfile.NamedTemporaryFile("r") as usage,
        tempfile.TemporaryFile("a+b") as stdout,
        tempfile.TemporaryFile("a+", errors="replace") as stderr,
    ):
        timed = ["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M"]
        timed += ["sh", "-c", 'exec "$@" 3>&-', "sh"]  # time leaves its report open
        timed += with_settings(settings, command)
        start = time.monotonic()
        with started(timed, cwd=folder, stdin=source, stdout=stdout, stderr=stderr) as child:
            exited = has_exited(child, timeout_s)
            wall_s = time.monotonic() - start
        code, user, system, peak_kib = None, 0.0, 0.0, 0.0
        if exited:
            report = usage.read()
            killed = re.match(r"Command terminated by signal (\d+)", report)
            code = -int(killed[1]) if killed else child.returncode
            user, system, peak_kib = map(float, report.split()[-3:])
        stdout.seek(0)
        stderr.seek(0)
        return Finished(code, stdout.read(), stderr.read(), wall_s, user + system, peak_kib / 1024)


def output(command: Command, settings: Settings = {}, **options: Any) -> str:
    """What a tool prints. It must succeed."""
    return run(command, settings, **options).checked().stdout


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20

"""What the tests of reports from outside share."""

import contextlib
import json
import os
import shutil
import signal
import socket
import threading
import time
from collections import Counter
from pathlib import Path

from support import compiler, glibcs, harness, process
from support.paths import GLEANER

FORKED_MIB = 40  # a process of this size is made to fork; a smaller one is copied


def built_for(glibc, source):
    if glibc is None:
        return compiler.program(source)
    variant = f"{Path(source).stem}-{glibc}"
    return compiler.program(source, *glibcs.flags(glibc), variant=variant)


def name_of(entry):
    return entry["stack"][0]["function"] if entry["stack"] else ""


def blocks_by_name(report):
    counts = Counter()
    for entry in report["leaks"] if "leaks" in report else report["sites"]:
        counts[name_of(entry)] += entry["blocks"]
    return dict(counts)


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def wait_until(condition, patience_s=30):
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            raise process.Failed(f"still false after {patience_s} s: {condition}")
        time.sleep(0.002)


def is_asleep(pid):
    stats = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))
    return all(stat.rpartition(")")[2].split()[0] == "S" for stat in stats)


class Client:
    """A connection to server.cc."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(path))

    def ask(self, request):
        self.socket.sendall(request)
        return self.socket.recv(100)

    def repeat(self, request, count):
        for _ in range(count):
            if (reply := self.ask(request)) != b"done\n":
                raise process.Failed(f"the server replied {reply!r}")

    def figures(self):
        """Leaking requests, and interrupted calls."""
        return tuple(map(int, self.ask(b"?").split()))

    def close(self):
        self.socket.close()


class Test(harness.Test):
    maxDiff = None

    def program(self, source, glibc=None):
        try:
            return built_for(glibc, source)
        except glibcs.Unavailable as why:
            self.skipTest(f"glibc {glibc}: {why}")

    def report(self, command, *target):
        run = process.run([GLEANER, command, "--format=json", *target])
        self.assertIn(run.code, (0, 23), run.ending())
        return json.loads(run.stdout)

    def refusal(self, *target, **options):
        run = self.gleaner("leaks", *target, status=1, **options)
        self.assertEqual(run.stdout, "")
        return self.one_message(run)

    def settled(self, *command):
        """A program that may write a core, once all its threads sleep."""
        child = self.dumpable(*command)
        wait_until(lambda: is_asleep(child.pid))
        return child

    def dumpable(self, *command):
        script = 'cd "$0" && ulimit -c "$(ulimit -Hc)" && exec "$@"'
        return self.start(["sh", "-c", script, self.folder, *command])

    def serve(self, ballast_mib=0, glibc=None):
        path = self.scratch() / "socket"
        server = self.dumpable(self.program("server.cc", glibc), path, ballast_mib)
        return server, lambda: self.enterContext(contextlib.closing(Client(path)))

    @contextlib.contextmanager
    def load(self, connect, request, gap_s=0.0005):
        """Yields the list of replies, all of which must be right."""
        replies, done = [], threading.Event()

        def send(client):
            try:
                while not done.wait(gap_s):
                    replies.append(client.ask(request))
            except OSError as error:
                replies.append(repr(error).encode())

        threads = [threading.Thread(target=send, args=[connect()]) for _ in range(3)]
        for thread in threads:
            thread.start()
        try:
            yield replies
        finally:
            done.set()
            for thread in threads:
                thread.join()
        self.assertEqual(set(replies), {b"done\n"})

    def gcore(self, child):
        if not shutil.which("gcore"):
            self.skipTest("needs gcore")
        self.call(["gcore", "-o", "gcore", child.pid])
        return self.folder / f"gcore.{child.pid}"

    def kernel_core(self, child):
        """Ends the program."""
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        if not pattern.startswith("core"):
            self.skipTest(f"the kernel writes cores to {pattern}")
        os.kill(child.pid, signal.SIGABRT)
        child.wait()
        cores = list(self.folder.glob("core*"))
        if not cores:
            self.skipTest("the limit on the size of cores is 0")
        return cores[0].rename(self.scratch() / "core")

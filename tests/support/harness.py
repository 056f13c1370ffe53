"""The base of every test_NAME.py. Each runs as a script, with tests/ on PYTHONPATH."""

import functools
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from support import collector, compiler, process
from support.paths import GLEANER, LIBRARY

# A developer's settings must neither change results nor send a test to the network.
for variable in "DEBUGINFOD_URLS", "GLEANER_OPTIONS", "LSAN_OPTIONS":
    os.environ.pop(variable, None)

needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


def messages(run: process.Finished) -> list[str]:
    return [line for line in run.stderr.splitlines() if line.startswith("gleaner")]


class Test(unittest.TestCase):
    # ---- Files, which last until the test ends ----

    def scratch(self, parent: str | None = None) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory(dir=parent))).resolve()

    def disk_folder(self) -> Path:
        """For a store: /tmp is often in memory."""
        return self.scratch("/var/tmp")

    @functools.cached_property
    def folder(self) -> Path:
        """Where commands run."""
        return self.scratch()

    def save(self, content: str | bytes | dict[str, Any], name: str = "saved") -> Path:
        if isinstance(content, dict):
            content = json.dumps(content)
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def executable(self, name: str, content: str | bytes) -> Path:
        path = self.save(content, name)
        path.chmod(0o755)
        return path

    def compile(self, name: str, source: str | Path, *flags: str, language: str = ".c") -> Path:
        """For a test about how a program was built: the text or file gets no flags but these."""
        if isinstance(source, str):
            text, source = source, self.scratch() / f"{name}.c"
            source.write_text(text)
        self.call([*compiler.COMPILERS[language], source, "-o", name, *flags])
        return self.folder / name

    # ---- Commands ----

    def call(
        self,
        command: process.Command,
        settings: process.Settings = {},
        status: int = 0,
        may_skip: bool = False,
        **options: Any,
    ) -> process.Finished:
        """The command must end with `status`, which is negative for a signal. With `may_skip` it
        can also skip the test, as skip() of case.h does."""
        run = process.run(command, settings, **({"cwd": self.folder} | options))
        if may_skip and run.code == process.SKIPPED:
            self.skipTest(run.stderr.strip())
        output = run.output[-1000:].decode(errors="replace")
        self.assertEqual(run.code, status, f"{run.ending()}\n{output}\n{run.stderr[-3000:]}")
        return run

    def gleaner(
        self, *arguments: process.Word, launcher: process.Command = (), **options: Any
    ) -> process.Finished:
        return self.call([*launcher, GLEANER, *arguments], **options)

    def start(self, command: process.Command, greeting: bytes = b"ready\n") -> subprocess.Popen:
        """Returns once the program has printed its first line. It is killed when the test ends."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        child = self.enterContext(process.started(command, **pipes))
        self.assertEqual(child.stdout.readline(), greeting)
        return child

    # ---- The library ----

    def recorded(self, options: str = "", library: Path = LIBRARY) -> collector.Recording:
        return self.enterContext(collector.recorded(library, options))

    def one_message(self, run: process.Finished) -> str:
        self.assertEqual(len(messages(run)), 1, run.stderr)
        return messages(run)[0]

    def require_barrier(self, barrier: str) -> None:
        if not collector.kernel_offers(barrier):
            self.skipTest(f"this system does not offer barrier={barrier}")

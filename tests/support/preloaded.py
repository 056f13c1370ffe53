"""The base of the unittest suites that run programs under the library.

GLEANER_BUILD names the build folder, and tests/ must be on PYTHONPATH; CTest sets both.
"""

import os
import sys
import tempfile
import unittest
from pathlib import Path

from support import collector, compiler, process

TESTS = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("GLEANER_BUILD", TESTS.parent / "build")).resolve()
LIBRARY = BUILD / "libgleaner.so"


def program(source: str) -> Path:
    """Builds a source file of this suite's programs, or of the shared ones."""
    folders = Path(sys.argv[0]).resolve().parent / "programs", TESTS / "support/programs", TESTS
    path = next(folder / source for folder in folders if (folder / source).exists())
    return compiler.build(path, (BUILD / "tests" / path.relative_to(TESTS)).with_suffix(""))


def messages(run: process.Finished) -> list[str]:
    return [line for line in run.stderr.splitlines() if line.startswith("gleaner")]


class PreloadedTest(unittest.TestCase):
    def scratch(self, parent: str | None = None) -> Path:
        folder = tempfile.TemporaryDirectory(dir=parent)
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def disk_folder(self) -> Path:
        """For a store: /tmp is often in memory."""
        return self.scratch("/var/tmp").resolve()

    def recorded(self, options: str = "") -> collector.Recording:
        context = collector.recorded(LIBRARY, options)
        self.addCleanup(context.__exit__, None, None, None)
        return context.__enter__()

    def succeed(self, command: process.Command, settings: process.Settings) -> process.Finished:
        run = process.run(command, settings)
        self.assertEqual(run.code, 0, f"{run.ending()}\n{run.stderr[-2000:]}")
        return run

    def one_message(self, run: process.Finished) -> str:
        self.assertEqual(len(messages(run)), 1, run.stderr)
        return messages(run)[0]

    def require_barrier(self, barrier: str) -> None:
        if not collector.kernel_offers(barrier):
            self.skipTest(f"this system does not offer barrier={barrier}")

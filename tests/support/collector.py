"""Preloads the collector into one command and reads the stats that its processes leave."""

import contextlib
import ctypes
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BARRIERS = ["uffd", "mprotect", "snapshot", "none"]
PARKING_BARRIERS = [*BARRIERS, "optimistic"]
OLDEST_KERNEL = {"mprotect": (5, 11), "uffd": (6, 7)}
SYS_USERFAULTFD, UFFD_USER_MODE_ONLY = 323, 1


def kernel_offers(barrier: str | None) -> bool:
    """Asks the kernel and not the library, whose broken probe would otherwise skip its tests."""
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if version < OLDEST_KERNEL.get(barrier or "auto", ()):
        return False
    if barrier == "uffd":
        handle = ctypes.CDLL(None).syscall(SYS_USERFAULTFD, UFFD_USER_MODE_ONLY)
        if handle < 0:
            return False
        os.close(handle)
    return True


def join_options(*parts: str) -> str:
    return ":".join(part for part in parts if part)


def option(options: str, key: str) -> str | None:
    """Returns the value that `options` gives to `key`; the last setting wins."""
    return dict(setting.partition("=")[::2] for setting in options.split(":")).get(key)


def preload(library: Path | None, options: str = "") -> dict[str, str]:
    """Returns the variables that load `library`. None stands for plain glibc."""
    return {"LD_PRELOAD": str(library), "GLEANER_OPTIONS": options} if library else {}


@dataclass(frozen=True)
class Recording:
    """The stats files of every process that was started with `settings`."""

    settings: dict[str, str]
    folder: Path

    def summaries(self) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for path in sorted(self.folder.iterdir())]

    def total(self, key: str) -> int:
        return sum(summary[key] for summary in self.summaries())

    def cycles_by_barrier(self) -> Counter[str]:
        counts = (Counter(summary["cycles_by_barrier"]) for summary in self.summaries())
        return sum(counts, Counter())

    def barrier_fault(self, barrier: str | None) -> str | None:
        """Explains how the run fell short of using the named barrier, and no other."""
        if barrier in (None, "auto"):
            return None
        counts = self.cycles_by_barrier()
        if set(counts) == {barrier}:
            return None
        return f"expected only {barrier} cycles, but the stats show {dict(counts) or 'no cycle'}"


@contextlib.contextmanager
def recorded(library: Path | None, options: str = "") -> Iterator[Recording]:
    with tempfile.TemporaryDirectory(prefix="gleaner-stats-") as name:
        folder = Path(name)
        folder.chmod(0o777)  # Some programs drop root before they exit.
        yield Recording(preload(library, join_options(options, f"stats={folder}/%p.json")), folder)

"""When the kernel refuses the collector something, the program loses no block and never crashes.

At worst malloc returns NULL with ENOMEM; survive.c checks that, and its canaries.
"""

import errno
import re
import unittest

from support import process
from support.collector import BARRIERS
from support.compiler import program
from support.harness import Test

SYSCALLS = {"mmap": 9, "mprotect": 10, "ioctl": 16, "pwrite64": 18, "madvise": 28, "clone": 56}
SYSCALLS |= {"fdatasync": 75, "ftruncate": 77, "fstatfs": 138, "fadvise64": 221}
STORE_FAULTS = [
    ("pwrite64", errno.EIO, "cannot be written"),
    ("pwrite64", errno.ENOSPC, "full"),
    ("fdatasync", errno.EIO, "cannot be written"),
    ("fdatasync", errno.EDQUOT, "full"),
    ("ftruncate", errno.EFBIG, "file size"),
    ("fstatfs", errno.EIO, "cannot be examined"),
]
FOR_EVER = 10**9
LEAK_MIB = 48


def spread(calls):
    """The first calls, which set things up, and then ever sparser ones."""
    return [point for point in (1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 80, 200) if point <= calls]


class Injecting(Test):
    options = ""
    arguments: list[str] = []

    def inject(self, barrier, call, error, first, count):
        """Returns the run and how many such calls it made."""
        self.recording = self.recorded(f"{self.options}:barrier={barrier}:min_heap=4M")
        injector = [program("fail_calls.c"), SYSCALLS[call], error, first, count]
        victim = [program("survive.c"), LEAK_MIB, *self.arguments]
        command = [*injector, *process.assignments(self.recording.settings), *victim]
        run = self.call(command, may_skip=True, timeout_s=30)
        return run, int(re.search(r"calls: (\d+)", run.stderr)[1])

    def fail_at_each_point(self, barrier, call, error, counts, judge=None):
        self.require_barrier(barrier)
        _, calls = self.inject(barrier, call, error, 0, 0)
        self.assertGreater(calls, 0, f"no {call} to fail")
        for first in spread(calls):
            for count in counts:
                with self.subTest(barrier=barrier, first=first, count=count):
                    run, _ = self.inject(barrier, call, error, first, count)
                    if judge:
                        judge(run)


class Collecting(Injecting):
    """A block that a weakened barrier misses is overwritten."""

    options = "mode=collect:verify=1"

    def assert_fell_back(self, run):
        self.assertEqual(int(run.stdout), 0, "malloc returned NULL")
        self.assertLess(run.peak_mib, LEAK_MIB)

    def test_mmap(self):
        for barrier in BARRIERS:
            with self.subTest(barrier):
                self.fail_at_each_point(barrier, "mmap", errno.ENOMEM, [1, FOR_EVER])

    def test_mprotect(self):
        # Not for ever: a page that can never be made writable again stops any program.
        self.fail_at_each_point("mprotect", "mprotect", errno.ENOMEM, [1, 2], self.assert_fell_back)

    def test_mprotect_from_the_start(self):
        self.assert_fell_back(self.inject("mprotect", "mprotect", errno.ENOMEM, 1, FOR_EVER)[0])

    def test_userfaultfd_and_pagemap_requests(self):
        self.fail_at_each_point("uffd", "ioctl", errno.ENOMEM, [1, FOR_EVER], self.assert_fell_back)

    def test_threads_and_snapshots(self):
        for barrier in "uffd", "mprotect", "snapshot":
            with self.subTest(barrier):
                self.fail_at_each_point(
                    barrier, "clone", errno.EAGAIN, [1, FOR_EVER], self.assert_fell_back
                )


class Parking(Injecting):
    """Whatever becomes of the store, blocks that were hidden keep their bytes."""

    options = "mode=park"
    arguments = ["hide"]

    def withstand(self, call, error, first, count):
        run, calls = self.inject("auto", call, error, first, count)
        self.assertGreaterEqual(calls, first, f"no {call} to fail")
        self.assertEqual(int(run.stdout), 0, "malloc returned NULL")
        return run

    def assert_evicted(self):
        self.assertGreater(self.recording.total("reclaimed_bytes"), 0)

    def test_a_store_that_never_works_is_explained_once(self):
        for call, error, reason in STORE_FAULTS:
            with self.subTest(call, error=error):
                run = self.withstand(call, error, 1, FOR_EVER)
                self.assertRegex(self.one_message(run), f"leaked memory stays in RAM: .*{reason}")

    def test_a_store_that_fails_once_is_used_again(self):
        for call in "pwrite64", "fdatasync", "ftruncate", "fstatfs":
            with self.subTest(call):
                self.one_message(self.withstand(call, errno.EIO, 1, 1))
                self.assert_evicted()

    def test_a_store_that_stops_working(self):
        for call, first in ("pwrite64", 2), ("pwrite64", 5), ("fdatasync", 2), ("fstatfs", 3):
            with self.subTest(call, first=first):
                self.one_message(self.withstand(call, errno.EIO, first, FOR_EVER))

    def test_calls_that_eviction_can_do_without(self):
        for call, error, count in (
            ("pwrite64", errno.EINTR, 9),
            ("fadvise64", errno.EINVAL, FOR_EVER),
            ("ioctl", errno.ENOMEM, FOR_EVER),
            ("clone", errno.EAGAIN, FOR_EVER),
        ):
            with self.subTest(call):
                self.withstand(call, error, 1, count)
                self.assert_evicted()

    def test_madvise(self):
        self.withstand("madvise", errno.ENOMEM, 1, FOR_EVER)

    def test_mmap(self):
        self.fail_at_each_point("auto", "mmap", errno.ENOMEM, [1, FOR_EVER])


if __name__ == "__main__":
    unittest.main()

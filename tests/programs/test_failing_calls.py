"""When the kernel refuses the collector something, the program loses no block and never crashes.

At worst malloc returns NULL with ENOMEM; survive.c checks that, and its canaries.
"""

import errno
import re
import unittest

from support import process
from support.collector import BARRIERS, preload
from support.preloaded import LIBRARY, PreloadedTest, program

SYSCALLS = {"mmap": 9, "mprotect": 10, "ioctl": 16, "clone": 56}
FOR_EVER = 10**9
LEAK_MIB = 48
EXIT_SKIP = 77


def spread(calls):
    """The first calls, which set things up, and then ever sparser ones."""
    return [point for point in (1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 80, 200) if point <= calls]


class FailingCalls(PreloadedTest):
    def inject(self, barrier, call, error, first, count):
        """Returns the run and how many such calls it made."""
        settings = preload(LIBRARY, f"barrier={barrier}:verify=1:min_heap=4M")
        run = process.run(
            [program("programs/fail_calls.c"), *map(str, (SYSCALLS[call], error, first, count))]
            + [f"{key}={value}" for key, value in settings.items()]
            + [program("programs/survive.c"), str(LEAK_MIB)],
            timeout_s=30,
        )
        if run.code == EXIT_SKIP:
            self.skipTest("ptrace is not allowed here")
        self.assertEqual(run.code, 0, f"{run.ending()}\n{run.stderr}")
        return run, int(re.search(r"calls: (\d+)", run.stderr)[1])

    def fail_at_each_point(self, barrier, call, error, counts, may_refuse=False):
        self.require_barrier(barrier)
        _, calls = self.inject(barrier, call, error, 0, 0)
        self.assertGreater(calls, 0, f"no {call} to fail")
        for first in spread(calls):
            for count in counts:
                with self.subTest(barrier=barrier, first=first, count=count):
                    run, _ = self.inject(barrier, call, error, first, count)
                    if not may_refuse:
                        self.assert_fell_back(run)

    def assert_fell_back(self, run):
        self.assertEqual(int(run.stdout), 0, "malloc returned NULL")
        self.assertLess(run.peak_mib, LEAK_MIB)

    def test_mmap(self):
        for barrier in BARRIERS:
            with self.subTest(barrier):
                self.fail_at_each_point(barrier, "mmap", errno.ENOMEM, [1, FOR_EVER], True)

    def test_mprotect(self):
        # Not for ever: a page that can never be made writable again stops any program.
        self.fail_at_each_point("mprotect", "mprotect", errno.ENOMEM, [1, 2])

    def test_mprotect_from_the_start(self):
        self.assert_fell_back(self.inject("mprotect", "mprotect", errno.ENOMEM, 1, FOR_EVER)[0])

    def test_userfaultfd_and_pagemap_requests(self):
        self.fail_at_each_point("uffd", "ioctl", errno.ENOMEM, [1, FOR_EVER])

    def test_threads_and_snapshots(self):
        for barrier in "uffd", "mprotect", "snapshot":
            with self.subTest(barrier):
                self.fail_at_each_point(barrier, "clone", errno.EAGAIN, [1, FOR_EVER])


if __name__ == "__main__":
    unittest.main()

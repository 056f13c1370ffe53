"""Blocks that only the kernel points to stay until it lets go. Usage: test_holders.py BARRIER"""

import sys
import unittest

from support.compiler import program
from support.harness import Test

OPTIONS = "mode=collect:verify=1:growth=off"  # Parking would hide a lost root.


class Held(Test):
    barrier = "auto"

    def try_each(self, source, barrier_applies=True):
        self.require_barrier(self.barrier)
        binary = program(source)
        names = self.call([binary]).stdout.split()
        self.assertTrue(names)
        for name in names:
            with self.subTest(name):
                recording = self.recorded(f"{OPTIONS}:barrier={self.barrier}")
                self.call([binary, name], recording.settings, may_skip=True, timeout_s=60)
                if barrier_applies and not name.endswith("in_jail"):  # which hides the stats
                    self.assertIsNone(recording.barrier_fault(self.barrier))

    def test_messages(self):
        self.try_each("messages.c")

    def test_registrations(self):
        self.try_each("registrations.c")

    def test_requests_that_libc_serves(self):
        self.try_each("libc_requests.c")

    def test_asynchronous_io(self):
        # The kernel then writes outside any system call, which mprotect cannot allow for.
        self.try_each("asynchronous.c", barrier_applies=self.barrier != "mprotect")

    def test_pinned_buffers(self):
        self.try_each("pinned.c", barrier_applies=self.barrier != "mprotect")

    def test_busy_and_inherited_channels(self):
        self.try_each("lifetimes.c")

    def test_traffic_during_cycles(self):
        self.try_each("traffic.c")


if __name__ == "__main__":
    Held.barrier = sys.argv.pop(1)
    unittest.main()

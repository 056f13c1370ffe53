"""No byte is lost when live blocks are evicted under threads, children and the kernel.

CI runs the class Short.
"""

import unittest

from support import collector
from support.compiler import program
from support.harness import Test
from support.paths import BUILD

RASH_LIBRARY = BUILD / "tests" / "libgleaner-rash.so"
# Asynchronous I/O changes how every eviction and barrier works, so it gets runs of its own.
MIXES = ["memory fork sleep direct", "memory aio io_uring"]


class Long(Test):
    cycles = 1000
    mixes = [*MIXES, "memory", "sleep", "direct", "aio", "io_uring"]

    def stress(self, mix, cycles, settings):
        command = [program("stress.c"), str(cycles), *mix.split()]
        self.call(command, settings, may_skip=True, cwd=self.disk_folder())

    def test_the_program_is_right_under_glibc(self):
        self.stress("memory fork sleep direct aio io_uring", 0, {})

    def test_every_byte_survives(self):
        for barrier in collector.PARKING_BARRIERS:
            for mix in self.mixes:
                with (
                    self.subTest(mix, barrier=barrier),
                    collector.recorded(RASH_LIBRARY, f"barrier={barrier}") as recording,
                ):
                    self.require_barrier(barrier)
                    self.stress(mix, self.cycles, recording.settings)
                    self.assertGreater(recording.total("reclaimed_bytes"), 2**20)
                    self.assertGreater(recording.total("parked_uses"), 10)
                    self.assertEqual(recording.total("bad_frees"), 0)


class Short(Long):
    cycles = 40
    mixes = MIXES


if __name__ == "__main__":
    unittest.main()

"""No byte is lost when live blocks are evicted under threads, children and the kernel.

CI runs the class Short.
"""

import unittest

from support import collector, process
from support.preloaded import BUILD, PreloadedTest, program

RASH_LIBRARY = BUILD / "tests" / "libgleaner-rash.so"
# Asynchronous I/O changes how every eviction and barrier works, so it gets runs of its own.
MIXES = ["memory fork sleep direct", "memory aio io_uring"]
EXIT_SKIP = 77


class Long(PreloadedTest):
    cycles = 1000
    mixes = [*MIXES, "memory", "sleep", "direct", "aio", "io_uring"]

    def stress(self, mix, cycles, settings):
        command = [program("stress.c"), str(cycles), *mix.split()]
        run = process.run(command, settings, self.disk_folder())
        if run.code == EXIT_SKIP:
            self.skipTest(run.stderr)
        self.assertEqual(run.code, 0, f"{run.ending()}\n{run.stderr[-2000:]}")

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

"""Shows that the barrier is what keeps moved pointers alive, and that verify=1 can tell."""

import signal
import unittest

from support import process
from support.collector import preload
from support.preloaded import BUILD, LIBRARY, PreloadedTest, program

BLIND_LIBRARY = BUILD / "tests" / "libgleaner-blind.so"


class Verify(PreloadedTest):
    def test_missed_block_is_caught_without_dirty_tracking(self):
        command = [program("compat/cases/move_within_heap.c")]
        for barrier in "mprotect", "uffd":
            with self.subTest(barrier):
                self.require_barrier(barrier)
                options = f"mode=collect:barrier={barrier}:verify=1"
                self.succeed(command, preload(LIBRARY, options))
                run = process.run(command, preload(BLIND_LIBRARY, options))
                self.assertEqual(run.code, -signal.SIGABRT, run.ending())
                self.assertRegex(run.stderr, r"verify.*0x[0-9a-f]+.*0x[0-9a-f]+")  # block, holder


if __name__ == "__main__":
    unittest.main()

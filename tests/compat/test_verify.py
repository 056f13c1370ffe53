"""Shows that the barrier is what keeps moved pointers alive, and that verify=1 can tell."""

import signal
import unittest

from cases import case
from support.collector import preload
from support.harness import Test
from support.paths import BUILD, LIBRARY

BLIND_LIBRARY = BUILD / "tests" / "libgleaner-blind.so"


class Verify(Test):
    def test_missed_block_is_caught_without_dirty_tracking(self):
        command = [case("move_within_heap.c")]
        for barrier in "mprotect", "uffd":
            with self.subTest(barrier):
                self.require_barrier(barrier)
                options = f"mode=collect:barrier={barrier}:verify=1"
                self.call(command, preload(LIBRARY, options))
                run = self.call(command, preload(BLIND_LIBRARY, options), status=-signal.SIGABRT)
                self.assertRegex(run.stderr, r"verify.*0x[0-9a-f]+.*0x[0-9a-f]+")  # block, holder


if __name__ == "__main__":
    unittest.main()

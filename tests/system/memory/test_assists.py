"""Threads that get ahead of the collector mark, and the program notices nothing of it."""

import unittest

from support import collector
from support.compiler import program
from support.harness import Test
from support.paths import BUILD

CHECKED = BUILD / "tests" / "libgleaner-debug.so"


class Assists(Test):
    def run_assisted(self, way, barrier):
        if not collector.kernel_offers(barrier):
            self.skipTest(f"this kernel does not offer {barrier}")
        options = f"mode=collect:verify=1:growth=50:markers=1:barrier={barrier}"
        with collector.recorded(CHECKED, options) as recording:
            self.assertEqual(self.call([program("assisted.c"), way], recording.settings).stderr, "")
            self.assertGreater(recording.total("marking_assists"), 0)
            self.assertGreater(recording.total("reclaimed_bytes"), 128 << 20)
            self.assertIsNone(recording.barrier_fault(barrier))

    def test_an_assist_takes_no_stack_and_no_descriptor_and_survives_faults(self):
        self.run_assisted("plain", "uffd")

    def test_signals_wait_for_the_end_of_an_assist(self):
        for way, barrier in ("signalled", "mprotect"), ("sent_faults", "uffd"):
            with self.subTest(way):
                self.run_assisted(way, barrier)

    def test_a_thread_that_blocks_faults_is_not_killed_by_one(self):
        command = [program("assisted.c"), "masked"]
        self.call(command, self.recorded("mode=collect:growth=50:markers=1").settings)

    def test_a_child_forked_during_an_assist_goes_on_collecting(self):
        self.run_assisted("forking", "uffd")


if __name__ == "__main__":
    unittest.main()

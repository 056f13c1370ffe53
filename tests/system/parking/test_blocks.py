"""A parked block behaves as under glibc, and its use is evidence.

CI runs the class Short, which gives each deed one barrier.
"""

import itertools
import unittest

from puppet import MOST, PuppetTest
from support.collector import PARKING_BARRIERS
from support.compiler import program
from support.harness import Test

DEEDS = """read write system_calls malloc_usable_size grow shrink free free_untouched
    MADV_DONTNEED MADV_FREE MADV_WIPEONFORK mprotect mlock""".split()
MIB = 2**20


class Long(Test):
    ways = list(itertools.product(DEEDS, PARKING_BARRIERS))

    def do(self, deed, options=""):
        recording = self.recorded(options)
        run = self.call([program("blocks.c"), deed], recording.settings)
        self.assertEqual(run.stderr, "")
        self.assertGreaterEqual(int(run.stdout), MOST, "percent evicted")
        self.assertEqual(recording.total("false_verdicts") + recording.total("bad_frees"), 0)
        return recording.total("parked_uses")

    def test_glibc_keeps_the_same_promises(self):
        for deed in DEEDS:
            with self.subTest(deed):
                self.call([program("blocks.c"), deed])

    def test_each_works_and_is_counted(self):
        for deed, barrier in self.ways:
            with self.subTest(deed, barrier=barrier):
                self.require_barrier(barrier)
                self.assertGreater(self.do(deed, f"barrier={barrier}"), 0)

    def test_pages_that_cannot_be_recalled_are_discarded_all_the_same(self):
        for deed in "MADV_DONTNEED", "protected_MADV_DONTNEED", "MADV_FREE":
            with self.subTest(deed):
                command = [program("blocks.c"), deed, "shared"]
                self.call(command, self.recorded().settings)

    def test_locking_all_memory_is_no_use(self):
        self.assertEqual(self.do("mlockall"), 0)

    def test_the_collector_itself_uses_nothing(self):
        for barrier in PARKING_BARRIERS:
            with self.subTest(barrier):
                self.require_barrier(barrier)
                self.assertEqual(self.do("nothing", f"barrier={barrier}"), 0)


class Short(Long):
    ways = list(zip(DEEDS, itertools.cycle(PARKING_BARRIERS)))


class Policy(PuppetTest):
    def test_what_is_used_again_and_again_stops_being_evicted(self):
        self.launch()
        self.park(0)
        evicted = [self.tell("check 0", "leak", "collect", "evicted 0") for _ in range(40)]
        self.assertLessEqual(sum(evicted[20:]), 100, f"percent evicted in each round: {evicted}")
        self.finish()

    def test_only_what_was_freed_is_reused(self):
        for policy in "quarantine", "ignore":
            with self.subTest(policy):
                self.launch(f"free={policy}")
                self.park(0)
                self.assertLess(self.tell("hide 1", "recycle"), 64, "MiB of addresses")
                self.tell("collect", "check 0", "check 1")
                self.finish()
                self.assertLess(self.recording.total("store_bytes"), 16 * MIB)


if __name__ == "__main__":
    unittest.main()

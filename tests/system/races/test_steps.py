"""A whole cycle at any one instruction of malloc, realloc or free does no harm. See stepper.h.

CI runs the classes without Long in their names, which leave out paths that others overlap.
"""

import functools
import re
import unittest

from support import process
from support.collector import BARRIERS
from support.harness import Test
from support.paths import BUILD, LIBRARY

FEWEST_STEPS = 10


@functools.cache
def offset_of_locals():
    symbols = process.output(["nm", LIBRARY])
    return "0x" + re.search(r"^(\w+) \w gl_local$", symbols, re.MULTILINE)[1]


class SteppingTest(Test):
    program = ""

    def setUp(self):
        self.binary = BUILD / "tests/system/races" / self.program
        self.names = self.call([self.binary]).stdout.split()

    def matching(self, pattern):
        names = [name for name in self.names if re.fullmatch(pattern, name)]
        self.assertTrue(names, pattern)
        return names

    def step(self, name, options, cycles=1, status=0):
        recording = self.recorded(f"growth=off:period=off:{options}")
        command = [self.binary, name, str(cycles), offset_of_locals()]
        return self.call(command, recording.settings, status, may_skip=True), recording

    def check_harmless(self, pattern, options, cycles=1):
        for name in self.matching(pattern):
            with self.subTest(name, options=options, cycles=cycles):
                run, recording = self.step(name, options, cycles)
                self.assertEqual(run.stderr, "")
                self.assertGreaterEqual(int(run.stdout), FEWEST_STEPS)
                self.assertGreaterEqual(recording.total("cycles"), cycles * int(run.stdout))
                self.assertEqual(recording.total("false_verdicts"), 0)
                self.assertEqual(recording.total("bad_frees"), 0)


class Held(SteppingTest):
    """The call has the only pointer, and a block that a cycle misses is reused."""

    program = "step_held"

    def test_a_pointer_that_is_gone_for_one_instruction_is_missed(self):
        for name in self.matching("control-.*"):
            with self.subTest(name):
                run, _ = self.step(name, "mode=collect", status=1)
                self.assertIn("looked unreachable and was reclaimed", run.stderr)

    def test_plain_blocks(self):
        overlapped = "calloc-huge|free-overflow-lone|realloc-(refill|to-nothing|small-to-large)"
        self.check_harmless(f"(?!control|{overlapped}).*", "mode=collect")

    def test_noted_blocks(self):
        paths = "malloc-tiny|free-tiny|free-large|realloc-small-in-place"
        self.check_harmless(paths, "mode=collect:stacks=all")

    def test_quarantined_blocks(self):
        paths = "free-tiny|free-large|realloc-tiny-to-small"
        self.check_harmless(paths, "mode=collect:free=quarantine")


class HeldLong(SteppingTest):
    program = "step_held"

    def test_each_barrier(self):
        for barrier in BARRIERS:
            with self.subTest(barrier):
                self.require_barrier(barrier)
                self.check_harmless("(?!control).*", f"mode=collect:barrier={barrier}")

    def test_noted_blocks(self):
        self.check_harmless("(?!control).*", "mode=collect:stacks=all")

    def test_freed_blocks_that_bypass_the_cache(self):
        for mode in "quarantine", "ignore":
            self.check_harmless("(?!control|.*overflow).*", f"mode=collect:free={mode}")

    def test_the_epoch_comes_round(self):
        self.check_harmless("malloc-(tiny|small|refill|large)", "mode=collect", cycles=7)


class Hidden(SteppingTest):
    """In the default mode, on blocks whose pointers were hidden until the call."""

    program = "step_hidden"

    def test_one_cycle(self):
        self.check_harmless("free-small-condemned|shrink-small-evicted|measure-small-dormant", "")

    def test_enough_cycles_to_drop_a_descriptor(self):
        self.check_harmless("free-small-evicted", "", cycles=3)


class HiddenLong(SteppingTest):
    program = "step_hidden"

    def test_every_call_in_every_state(self):
        for cycles in 1, 4:
            self.check_harmless(".*", "", cycles)

    def test_noted_and_quarantined_blocks(self):
        for options in "stacks=all", "free=quarantine":
            self.check_harmless("free-.*", options, cycles=3)


if __name__ == "__main__":
    unittest.main()

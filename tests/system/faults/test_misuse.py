"""What becomes of a program that frees wrongly, hides pointers or uses freed blocks."""

import itertools
import unittest

from support.collector import preload
from support.compiler import program
from support.harness import Test, needs_root
from support.paths import LIBRARY


class BadFree(Test):
    def check_reported_and_harmless(self, mistakes, pattern):
        for mistake in mistakes:
            with self.subTest(mistake):
                recording = self.recorded()
                run = self.call([program("bad_free.c"), mistake], recording.settings)
                message = self.one_message(run)
                self.assertRegex(message, pattern)
                self.assertIn(run.stdout.split()[-1], message)
                self.assertEqual(recording.total("bad_frees"), 1)
                self.assertGreater(recording.total("reclaimed_bytes"), 0)

    def test_double_free(self):
        self.check_reported_and_harmless(
            ["double", "double-large", "double-across-threads"], "double|twice|already"
        )

    def test_invalid_free(self):
        self.check_reported_and_harmless(
            ["interior", "interior-large", "global", "stack", "unmapped"], "invalid"
        )


class Tripwire(Test):
    def test_freeing_a_reclaimed_block_ends_reclaiming(self):
        recording = self.recorded("mode=collect")
        run = self.call([program("hidden_pointer.c")], recording.settings)
        self.assertIn("reclaim", self.one_message(run))
        (summary,) = recording.summaries()
        self.assertIsNotNone(summary["halted"])
        self.assertGreater(summary["reclaimed_bytes"], 0)
        self.assertGreater(run.peak_mib, 128)

    def test_freeing_a_parked_block_is_counted_and_parking_goes_on(self):
        recording = self.recorded()
        run = self.call([program("hidden_pointer.c")], recording.settings)
        self.assertEqual(run.stderr, "")
        (summary,) = recording.summaries()
        self.assertIsNone(summary["halted"])
        self.assertGreater(summary["parked_uses"], 0)
        self.assertEqual((summary["false_verdicts"], summary["bad_frees"]), (0, 0))
        self.assertLess(run.peak_mib, 64)

    def test_audit_counts_the_same_mistake(self):
        recording = self.recorded("mode=audit")
        self.call([program("hidden_pointer.c")], recording.settings)
        self.assertGreater(recording.total("false_verdicts"), 0)
        self.assertEqual(recording.total("false_verdicts"), recording.total("parked_uses"))

    @needs_root
    def test_audit_goes_on_counting_after_root_is_dropped(self):
        recording = self.recorded("mode=audit")
        self.call([program("hidden_pointer.c"), "drop-root"], recording.settings)
        self.assertGreater(recording.total("false_verdicts"), 0)


class FreeModes(Test):
    def test_freed_blocks_last_while_reachable_and_memory_stays_bounded(self):
        for mode, free in itertools.product(("park", "collect"), ("quarantine", "ignore")):
            with self.subTest(mode, free=free):
                recording = self.recorded(f"mode={mode}:free={free}")
                run = self.call([program("use_after_free.c")], recording.settings)
                self.assertLess(run.peak_mib, 64)
                self.assertIsNone(recording.summaries()[0]["halted"])

    def test_freed_blocks_are_reused_by_default(self):
        run = self.call([program("use_after_free.c")], preload(LIBRARY), status=1)
        self.assertIn("canary_intact", run.stderr)


if __name__ == "__main__":
    unittest.main()

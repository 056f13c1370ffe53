"""Parking does without what only an exact verdict needs, and is seldom wrong for that."""

import unittest

from puppet import MOST
from support.compiler import program
from support.harness import Test

OBSTACLES = ["secret_memory", "blocked_splice", "two_descriptor_tables", "inline_forks"]


class Leniency(Test):
    def evicted_percent(self, obstacle, options=""):
        self.recording = self.recorded(options)
        command = [program("obstacles.c"), obstacle]
        return int(self.call(command, self.recording.settings, may_skip=True).checked().stdout)

    def test_what_cannot_be_examined_is_no_obstacle(self):
        for obstacle in OBSTACLES:
            for options in "", "control=1":
                with self.subTest(obstacle, options=options):
                    self.assertGreaterEqual(self.evicted_percent(obstacle, options), MOST)
                    self.assertEqual(self.recording.total("abandoned_cycles"), 0)

    def test_another_process_that_splices_holds_up_no_call(self):
        self.assertGreaterEqual(self.evicted_percent("foreign_splice"), MOST)

    def test_what_a_hurried_pause_leaves_out_is_marked_afterwards(self):
        for barrier in "auto", "optimistic":
            with self.subTest(barrier):
                recording = self.recorded(f"barrier={barrier}")
                self.call([program("crowded.c")], recording.settings)
                self.assertGreater(recording.total("evicted_bytes"), 48 << 20)
                self.assertEqual(recording.total("parked_uses"), 0)

    def test_no_pause_is_hurried_if_reports_are_expected(self):
        recording = self.recorded("control=1:min_heap=1M")
        self.call([program("swapping.c")], recording.settings)
        self.assertGreater(recording.total("cycles"), 10)
        self.assertEqual(recording.total("evicted_bytes"), 0)

    def test_pipes_are_read_only_for_the_sake_of_reports(self):
        self.assertGreaterEqual(self.evicted_percent("held_by_pipe"), MOST)
        self.assertEqual(self.evicted_percent("held_by_pipe", "control=1"), 0)


if __name__ == "__main__":
    unittest.main()

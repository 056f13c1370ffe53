"""Parking does without what only an exact verdict needs, and is seldom wrong for that."""

import unittest

from puppet import MOST
from support import process
from support.preloaded import PreloadedTest, program

EXIT_SKIP = 77
OBSTACLES = ["secret_memory", "blocked_splice", "two_descriptor_tables", "inline_forks"]


class Leniency(PreloadedTest):
    def evicted_percent(self, obstacle, options=""):
        self.recording = self.recorded(options)
        run = process.run([program("obstacles.c"), obstacle], self.recording.settings)
        if run.code == EXIT_SKIP:
            self.skipTest(run.stderr)
        return int(run.checked().stdout)

    def run_case(self, name, options=""):
        recording = self.recorded(options)
        self.succeed([program(f"compat/cases/{name}.c")], recording.settings)
        return recording

    def test_what_cannot_be_examined_is_no_obstacle(self):
        for obstacle in OBSTACLES:
            for options in "", "control=1":
                with self.subTest(obstacle, options=options):
                    self.assertGreaterEqual(self.evicted_percent(obstacle, options), MOST)
                    self.assertEqual(self.recording.total("abandoned_cycles"), 0)

    def test_another_process_that_splices_holds_up_no_call(self):
        self.assertGreaterEqual(self.evicted_percent("foreign_splice"), MOST)

    def test_pipes_are_read_only_for_the_sake_of_reports(self):
        self.assertGreaterEqual(self.evicted_percent("held_by_pipe"), MOST)
        self.assertEqual(self.evicted_percent("held_by_pipe", "control=1"), 0)

    def test_without_userfaultfd_no_barrier_is_used(self):
        recording = self.run_case("seccomp_denies_newer_calls")
        self.assertIsNone(recording.barrier_fault("optimistic"))
        self.assertGreater(recording.total("reclaimed_bytes"), 192 * 2**20)

    def test_exact_verdicts_are_never_optimistic(self):
        for option in "mode=collect", "mode=report", "free=quarantine", "free=ignore", "verify=1":
            with self.subTest(option):
                options = f"barrier=optimistic:{option}"
                recording = self.run_case("write_of_unmapped_buffer", options)
                self.assertGreater(recording.total("cycles"), 0)
                self.assertNotIn("optimistic", recording.cycles_by_barrier())

    def test_ordinary_programs_use_no_parked_block(self):
        for name in "epoll_data_pointer", "pointer_through_pipe":
            with self.subTest(name):
                self.assertEqual(self.run_case(name, "barrier=optimistic").total("parked_uses"), 0)

    def test_rounds_end_when_roots_keep_them_long(self):
        recording = self.run_case("mmap_thousands_of_regions", "mode=collect")
        pauses = recording.summaries()[0]["pauses_by_kind"]
        self.assertLess(pauses["retry"], pauses["final"])


if __name__ == "__main__":
    unittest.main()

"""Which cycles are exact, and that the others are seldom wrong."""

import unittest

from cases import case
from support.harness import Test


class Verdicts(Test):
    def run_case(self, name, options=""):
        recording = self.recorded(options)
        self.call([case(f"{name}.c")], recording.settings)
        return recording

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
        # Sent messages are searched only where a report could be asked for.
        for name, control in ("epoll_data_pointer", 0), ("pointer_through_pipe", 1):
            with self.subTest(name):
                recording = self.run_case(name, f"barrier=optimistic:control={control}")
                self.assertEqual(recording.total("parked_uses"), 0)

    def test_rounds_end_when_roots_keep_them_long(self):
        recording = self.run_case("mmap_thousands_of_regions", "mode=collect")
        pauses = recording.summaries()[0]["pauses_by_kind"]
        self.assertLess(pauses["retry"], pauses["final"])

    def test_generational_runs_minor_cycles(self):
        for barrier in "uffd", "mprotect":
            with self.subTest(barrier):
                self.require_barrier(barrier)
                options = f"mode=collect:barrier={barrier}:generational=1:verify=1"
                recording = self.run_case("young_into_old_by_store", options)
                self.assertGreater(recording.total("minor_cycles"), 0)


if __name__ == "__main__":
    unittest.main()

"""Reports on programs whose leaks are parked, some of which turn out to be in use."""

import json
import unittest

from reports import ReportTest, functions
from support.compiler import program
from support.paths import BUILD, GLEANER

MANY, READ, HELD, LEAKED, FREED, LARGE = 4000, 100, 200, 300, 500, 300_000
STALE = 5  # blocks of a site that stale words may keep
PARK = ["--mode=park", f"--store={BUILD}", "--growth=off", "--period=off"]
IN_MEMORY = [*PARK, "--store=/dev/null"]


def total(entries, key="blocks", function=None):
    return sum(entry[key] for entry in entries if function in (None, *functions(entry)))


class ParkingTest(ReportTest):
    def play(self, scene, *flags):
        return self.start([GLEANER, "run", *PARK, *flags, "--", program("hidden.c"), scene])

    def after_reads(self, *flags):
        child = self.play("reads", *flags)
        self.assertEqual(self.look("leaks", child)["in_use"], [])
        child.stdin.write(b"\n")
        self.assertEqual(child.stdout.readline(), b"ready\n")
        return self.look("leaks", child)

    def assert_nearly(self, found, truth):
        self.assertIn(found, range(truth - STALE, truth + 1))

    def test_parked_blocks_are_leaks_and_stay_parked(self):
        child = self.play("leaks", "--stacks=all")
        report = self.look("leaks", child)
        self.assert_nearly(report["leaked_blocks"], 10 * MANY + 10)
        self.assertEqual(total(report["leaks"], function="really_leak"), report["leaked_blocks"])
        parked = [leak for leak in report["leaks"] if leak["kind"] == "parked"]
        self.assertEqual({leak["bytes"] / leak["blocks"] for leak in parked}, {LEAKED, LARGE})
        self.assertEqual(total(parked, "bytes"), report["parked_bytes"])
        self.assertGreater(report["parked_bytes"], 0.95 * report["leaked_bytes"])
        self.look("heap", child)
        again = self.look("leaks", child)
        self.assertEqual((again["parked_bytes"], again["in_use"]), (report["parked_bytes"], []))

    def test_samples_stand_for_parked_blocks(self):
        report = self.look("leaks", self.play("leaks", "--stacks=sampled"))
        self.assert_nearly(report["leaked_blocks"], 10 * MANY + 10)
        largest = report["leaks"][0]
        self.assertEqual((largest["kind"], largest["estimated"]), ("parked", True))
        self.assertIn("really_leak", functions(largest))

    def test_parked_blocks_without_stacks(self):
        report = self.look("leaks", self.play("leaks"))
        self.assert_nearly(report["leaked_blocks"], 10 * MANY + 10)
        self.assertEqual((report["leaks"][0]["kind"], report["leaks"][0]["stack"]), ("parked", []))

    def test_collect_tells_what_is_parked_or_why_not(self):
        child = self.play("leaks")
        done = self.look("collect", child)
        self.assertGreater(done["evicted_bytes"], 10 * MANY * LEAKED)
        self.assertGreaterEqual(done["parked_bytes"], done["evicted_bytes"])
        self.assertRegex(self.gleaner("collect", child.pid).stdout, r"parked +[\d,]{10} bytes")
        text = self.gleaner("collect", self.play("leaks", *IN_MEMORY).pid).stdout
        self.assertRegex(text, r"(?s)reclaimed +0 bytes.* 0 are in the store.*stays in RAM: \w")

    def test_stacks_in_use_are_set_apart(self):
        report = self.after_reads("--stacks=all")
        self.assert_nearly(total(report["leaks"], function="really_leak"), 2 * MANY)
        self.assertEqual(total(report["leaks"]), report["leaked_blocks"])
        used = [entry for entry in report["in_use"] if entry["used_blocks"]]
        [read] = [entry for entry in used if "hide_to_read" in functions(entry)]
        [freed] = [entry for entry in used if "hide_to_free" in functions(entry)]
        self.assert_nearly(read["blocks"], MANY)
        self.assertEqual(read["used_bytes"], READ * read["used_blocks"])
        self.assertEqual((freed["blocks"], freed["used_bytes"] / freed["used_blocks"]), (0, FREED))

    def test_a_use_without_a_stack_excuses_nothing(self):
        report = self.after_reads()
        self.assertGreater(total(report["in_use"], "used_blocks"), MANY)
        self.assertEqual(report["in_use_blocks"], 0)
        self.assertGreater(report["leaked_blocks"], 4 * MANY - 4 * STALE)

    def test_a_read_excuses_no_neighbour_from_another_site(self):
        report = self.leaks_of(program("hidden.c"), "reads_in_a_crowd", flags=PARK)
        self.assertEqual(total(report["in_use"], function="leak_from_many_sites"), 0)

    def test_what_hangs_from_a_stack_in_use_is_no_leak(self):
        done = self.gleaner("leaks", *IN_MEMORY, "--format=json", "-o", self.folder / "report",
                            "--", program("hidden.c"), "frees_a_few")
        self.assertEqual(done.stdout, "0\n", "the program's own check must agree")
        report = json.loads((self.folder / "report").read_text())
        holders, held = report["in_use"]
        self.assertEqual((report["leaks"], held["owner"], held["used_blocks"]), ([], 0, 0))
        self.assert_nearly(holders["blocks"], MANY - MANY // 100)
        self.assertEqual(held["bytes"], HELD * holders["blocks"])

    def test_a_forked_child_starts_without_evidence(self):
        output = self.folder / "report"
        self.gleaner("leaks", *PARK, "--format=json", "-o", output, "--", program("hidden.c"),
                     "forks")
        [child] = self.folder.glob("report.*")
        self.assertEqual([len(json.loads(path.read_text())["in_use"]) for path in (output, child)],
                         [1, 0])


if __name__ == "__main__":
    unittest.main()

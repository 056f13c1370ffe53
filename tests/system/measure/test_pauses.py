"""`gleaner pauses` and trace=1 on real runs."""

import json
import math
import os
import re
import signal
import unittest

import witness
from measurements import HOSTILE_NAME, LITTER, MeasureTest
from support import collector
from support.compiler import program

SCRIBBLE = program("scribble.c")
LEAKER = [LITTER, "64", "leak", "cycles"]


class Pauses(MeasureTest):
    def assert_figures_match_the_events(self, report):
        events = [pause for process in report["processes"] for pause in process["pauses"]]
        lengths = sorted(pause["total_ns"] / 1000 for pause in events)
        figures = report["pause_us"]
        self.assertEqual(figures["count"], len(lengths))
        self.assertEqual(sum(band["count"] for band in report["pause_histogram"]), len(lengths))
        self.assertAlmostEqual(figures["max"], lengths[-1], delta=0.5)
        self.assertAlmostEqual(figures["total"], sum(lengths), delta=report["process_count"])
        for key, per_mille in {"p50": 500, "p90": 900, "p99": 990, "p999": 999}.items():
            exact = lengths[math.ceil(len(lengths) * per_mille / 1000) - 1]
            self.assertTrue(exact - 0.5 <= figures[key] <= exact * 33 / 32 + 0.5, (key, exact))
        for pause in events:
            parts = pause["stop_ns"] + pause["roots_ns"] + pause["rescan_ns"]
            self.assertLessEqual(parts, pause["total_ns"])
        self.assert_stall_matches_the_events(report)
        worst = min(lengths[-1] / 10000, 1)
        self.assertLessEqual(report["mmu"][3]["utilisation"], 1 - worst + 1e-6)

    def test_each_barrier_is_measured(self):
        for barrier in filter(collector.kernel_offers, collector.BARRIERS):
            with self.subTest(barrier):
                report = self.measure(f"--barrier={barrier}", "--", *LEAKER)
                self.assertGreater(report["cycles_by_barrier"][barrier], 0)
                self.assertGreater(report["reclaimed_bytes"], 0)
                self.assertTrue(0 < report["collector_cpu_us"] <= report["cpu_us"])
                self.assert_figures_match_the_events(report)
                if barrier in ("none", "mprotect"):
                    self.assertEqual(report["estimated_fault_us"]["count"], 0)

    def test_parking_is_the_default_and_is_measured(self):
        report = self.measure("--trace=1", "--log=log", "--", *LEAKER)
        self.assertEqual((report["mode"], report["parked_uses"], report["store_fault"]),
                         ("park", 0, None))
        self.assertTrue(0 < report["evicted_bytes"] <= report["parked_bytes"])
        self.assertGreater(report["store_bytes"], 0)
        self.assert_figures_match_the_events(report)
        (process,) = report["processes"]
        evictions = sum(pause["kind"] == "park" for pause in process["pauses"])
        self.assertTrue(0 < evictions == report["pauses_by_kind"]["park"])

        cycles = [cycle for cycle in process["cycles"] if not cycle["abandoned"]]
        levels = [cycle["evicted_bytes"] for cycle in cycles]
        self.assertEqual(levels, sorted(levels))
        self.assertTrue(0 < levels[-1] <= report["evicted_bytes"])
        logged = re.findall(r"MB parked, ([\d.]+) MB evicted\n", (self.folder / "log").read_text())
        self.assertAlmostEqual(float(logged[len(levels) - 1]), levels[-1] / 2**20, delta=0.06)

        events = json.loads(self.render(report, "trace"))["traceEvents"]
        self.assertEqual(sum(event["name"] == "park pause" for event in events), evictions)
        self.assertEqual([e["args"]["bytes"] for e in events if e["name"] == "evicted"], levels)
        heap = [event["args"]["bytes"] for event in events if event["name"] == "heap"]
        self.assertIn(cycles[-1]["heap_end_bytes"], heap)
        self.assertGreater(cycles[-1]["heap_end_bytes"], 0)

    def test_a_store_that_cannot_be_used_is_named(self):
        text = self.gleaner("pauses", "--store=absent", "--", *LEAKER).stderr
        reason = re.search(r"leaked memory stays in RAM: (.*)", text)[1]
        self.assertRegex(text, rf", 0 B of it evicted.*\nStore +0 B on disk\nIn RAM +{reason}\n")

    def test_write_faults_are_counted_under_each_barrier(self):
        for barrier in filter(collector.kernel_offers, ["uffd", "snapshot", "mprotect"]):
            with self.subTest(barrier):
                report = self.measure(f"--barrier={barrier}", "--", SCRIBBLE)
                timed, estimated = report["delay_us"]["fault"], report["estimated_fault_us"]
                self.assertGreater((timed if barrier == "mprotect" else estimated)["total"], 0)

    def test_the_program_stands_still_when_a_pause_is_reported(self):
        flags = ["--barrier=none", "--period=100ms"]
        stalls, pauses, _ = witness.observe(flags, "32", "ring", "leak", "2")
        first, last = stalls[0].start_ns, stalls[-1].start_ns
        inner = [p for p in pauses if first < p["start_ns"] < last and p["kind"] == "final"]
        self.assertTrue(inner)
        for pause in inner:
            start = pause["start_ns"] + pause["stop_ns"]
            length = pause["roots_ns"] + pause["rescan_ns"]
            felt = sum(witness.covered_ns(stall, [(start, start + length)]) for stall in stalls)
            self.assertEqual(felt, length, pause)

    def test_children_are_pooled(self):
        script = '"$@" & "$@"; wait; exit 7'
        report = self.measure("--", "sh", "-c", script, "sh", *LEAKER, status=7)
        self.assertEqual((report["process_count"], report["exit_status"]), (3, 7))
        shell, *children = (process["stats"] for process in report["processes"])
        self.assertEqual(shell["cycles"], 0)
        self.assertEqual([child["cycles"] > 0 for child in children], [True, True])
        self.assertEqual(report["cycles"], sum(child["cycles"] for child in children))
        for key in "live_bytes", "parked_bytes", "evicted_bytes", "store_bytes":
            self.assertEqual(report[key], max(child[key] for child in children))
        self.assertEqual(report["mmu"][-1]["utilisation"],
                         min(child["mmu"][-1]["utilisation"] for child in children))
        self.assert_figures_match_the_events(report)

    def test_many_processes_all_count_but_few_keep_timelines(self):
        script = 'for i in $(seq 20); do "$0" 2 leak cycles; done'
        report = self.measure("--min_heap=256K", "--barrier=none", "sh", "-c", script, LITTER)
        self.assertGreaterEqual(report["process_count"], 21)
        self.assertEqual(len(report["processes"]), 16)
        self.assertGreater(report["cycles"], sum(len(p["cycles"]) for p in report["processes"]))

    def test_text_leaves_stdout_to_the_program(self):
        finished = self.gleaner("pauses", "--", *LEAKER)
        self.assertEqual(finished.stdout, "done\n")
        self.assertRegex(finished.stderr, r"(?s)p99\.9.*time to stop.*#+\n.*utilisation")
        self.assertNotIn("\x1b", finished.stderr)

    def test_following_the_advice_brings_cycles(self):
        for flags, megabytes in ([], "64"), (["--free=ignore"], "4"), (["--growth=off"], "64"):
            with self.subTest(flags):
                program = ["--", LITTER, megabytes, "leak" if "--growth=off" in flags else "free"]
                text = self.gleaner("pauses", *flags, *program).stderr
                advised = re.search(r"No cycle ran.* add (--\w+=\w+)", text)[1]
                cycle = self.measure(*flags, advised, *program, "cycles")["processes"][0]["cycles"]
                self.assertEqual(cycle[0]["trigger"], "growth")

    def test_a_killed_program_is_not_reported_as_pause_free(self):
        finished = self.gleaner("pauses", "sh", "-c", "kill -9 $$", status=-signal.SIGKILL)
        self.assertRegex(finished.stderr, r"^gleaner: process \d+ left no record: a signal.*\n$")

    def test_a_terminated_program_is_measured(self):
        report = self.measure("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.assertEqual((report["program"], report["exit_status"]), ("sh", 143))

    def test_any_program_name_survives(self):
        link = self.folder / os.fsdecode(HOSTILE_NAME.encode() + b"\xff")
        link.symlink_to(LITTER)
        name = self.measure("--", link, "1", "leak")["program"]
        self.assertEqual(name, HOSTILE_NAME + "\ufffd")

    def test_the_trace_has_a_line_for_each_cycle(self):
        report = self.measure("--mode=collect", "--trace=1", "--log=log", "--barrier=none", *LEAKER)
        form = (
            r"gleaner: gc (\d+) @Ns \d+%: N\+N\+N\+N ms clock, N ms cpu, N/N/N ms delay, "
            r"N->N->(N) MB, N MB goal, N MB roots, N MB garbage, N\+N MB floating, "
            r"1 pauses, \d+ rounds, 1/\d+ threads, none \(growth.*\)"
        ).replace("N", r"\d+\.\d+")
        lines = (self.folder / "log").read_text().splitlines()
        cycles = report["processes"][0]["cycles"]
        self.assertGreater(len(cycles), 1)
        for line, cycle in zip(lines, cycles):
            self.assertRegex(line, form)
            number, live = re.fullmatch(form, line).groups()
            self.assertEqual(int(number), cycle["number"])
            self.assertAlmostEqual(float(live), cycle["live_bytes"] / 2**20, delta=0.06)
        self.assertGreaterEqual(len(lines), len(cycles))

    def test_compare_runs_glibc_and_each_value(self):
        runs = self.measure("--compare=free", "--runs=2", "--", LITTER, "32", "free")["runs"]
        self.assertEqual([run["setting"] for run in runs],
                         ["glibc", "free=now", "free=quarantine", "free=ignore"])
        self.assertIsNone(runs[0]["stats"])
        self.assertEqual([run["stats"]["peak_heap_bytes"] > 4 << 20 for run in runs[1:]],
                         [False, True, True])

    def test_compare_takes_a_list_and_shows_what_glibc_keeps(self):
        finished = self.gleaner("pauses", "--compare=growth=50,off", "--mode=collect", "--",
                                LITTER, "200", "leak")
        self.assertEqual(finished.stdout, "")
        peaks = dict(re.findall(r"^(\S+) .*x +([\d.]+) MiB", finished.stderr, re.MULTILINE))
        self.assertEqual([(name, float(mib) > 200) for name, mib in peaks.items()],
                         [("glibc", True), ("growth=50", False), ("growth=off", True)])

    def test_compare_fails_when_a_run_ends_differently(self):
        script = 'test -z "$GLEANER_OPTIONS" || exit 3'
        finished = self.gleaner("pauses", "--compare=barrier=none", "sh", "-c", script, status=1)
        self.assertIn("barrier=none: the program's exit status was 3", finished.stderr)

    def test_bad_arguments_are_refused_before_the_program_runs(self):
        for flags, code, cause in [
            (["--compare=colour"], 2, "unknown option 'colour'"),
            (["--compare=growth"], 2, "--compare=growth=A,B"),
            (["--compare=barrier=none,fence"], 2, "fence"),
            (["--compare=growth=1,,2"], 2, "growth"),
            (["--compare=growth=" + ",".join("1" * 33)], 2, "at most 32"),
            (["--compare=barrier", "--format=html"], 2, "text or json"),
            (["--compare=barrier", "--runs=0"], 2, "--runs"),
            (["--runs=2"], 2, "goes with --compare"),
            (["--ready=true"], 2, "goes with --load"),
            (["--load="], 2, "needs a shell command"),
            (["--duration=1s"], 2, "goes with a process id"),
            (["--warmup=soon"], 2, "warmup"),
            (["-o", "absent/out"], 1, "cannot write absent/out"),
        ]:
            with self.subTest(flags):
                finished = self.gleaner("pauses", *flags, "--", "touch", "ran", status=code)
                self.assertIn(cause, finished.stderr)
                self.assertFalse((self.folder / "ran").exists())


if __name__ == "__main__":
    unittest.main()

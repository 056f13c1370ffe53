"""The options of the bare library, and the files and messages that they ask for."""

import json
import unittest

from support.collector import BARRIERS, PARKING_BARRIERS, preload
from support.compiler import program
from support.harness import Test, messages
from support.paths import LIBRARY

LEAK_MIB = 96


class LeakingTest(Test):
    def leak(self, settings, *then):
        return self.call([program("leak.c"), str(LEAK_MIB), *then], settings)


class Settings(LeakingTest):
    def test_without_options_it_reclaims_in_silence(self):
        run = self.leak({"LD_PRELOAD": str(LIBRARY)})
        self.assertEqual(run.stderr, "")
        self.assertLess(run.peak_mib, LEAK_MIB / 2)

    def test_each_mode_that_gives_memory_back(self):
        for mode in "park", "collect", "audit":
            with self.subTest(mode):
                recording = self.recorded(f"mode={mode}")
                self.assertLess(self.leak(recording.settings).peak_mib, LEAK_MIB / 2)
                (stats,) = recording.summaries()
                self.assertEqual(stats["mode"], mode)
                self.assertEqual(stats["store_bytes"] > 0, mode != "collect")

    def test_bad_option_warns_once_and_reclaims_nothing(self):
        named = {
            "barrier=fence": ["barrier", "mprotect", "snapshot"],
            "min_heap=lots:growth=-1": ["min_heap"],
            "mdoe=audit": ["mdoe"],
        }
        for options, words in named.items():
            with self.subTest(options):
                run = self.leak(preload(LIBRARY, options), "fork")
                for word in words:
                    self.assertIn(word, self.one_message(run))
                self.assertGreater(run.peak_mib, LEAK_MIB)

    def test_options_that_keep_the_garbage(self):
        for options in "mode=report", "growth=off", "min_heap=1G":
            with self.subTest(options):
                recording = self.recorded(options)
                self.assertGreater(self.leak(recording.settings).peak_mib, LEAK_MIB)
                self.assertEqual(recording.total("reclaimed_bytes"), 0)

    def test_each_barrier_serves_when_named(self):
        for barrier in BARRIERS:
            with self.subTest(barrier):
                self.require_barrier(barrier)
                recording = self.recorded(f"barrier={barrier}")
                self.leak(recording.settings)
                self.assertIsNone(recording.barrier_fault(barrier))


class Files(LeakingTest):
    def test_stats_add_up(self):
        recording = self.recorded()
        self.leak(recording.settings)
        (stats,) = recording.summaries()
        self.assertEqual(stats["version"], 1)
        self.assertEqual(set(stats["cycles_by_barrier"]), set(PARKING_BARRIERS))
        self.assertEqual(sum(stats["cycles_by_barrier"].values()), stats["cycles"])
        self.assertEqual((stats["abandoned_cycles"], stats["false_verdicts"]), (0, 0))
        self.assertTrue(LEAK_MIB / 2 < stats["reclaimed_bytes"] / 2**20 < LEAK_MIB * 1.5)
        self.assertGreater(stats["collector_cpu_us"], 0)
        pauses = stats["pause_us"]
        self.assertGreaterEqual(pauses["count"], stats["cycles"])
        self.assertTrue(0 < pauses["p50"] <= pauses["p99"] <= pauses["max"] <= pauses["total"])

    def test_trace_prints_a_line_for_each_cycle(self):
        recording = self.recorded("trace=1:barrier=none")
        lines = messages(self.leak(recording.settings))
        self.assertGreater(len(lines), 0)
        self.assertEqual(len(lines), recording.total("cycles"))

    def test_names_expand_to_pid_and_program(self):
        folder = self.scratch()
        options = f"trace=1:log={folder}/%e.%p.log:stats={folder}/%p-%e.json"
        run = self.leak(preload(LIBRARY, options), "fork")
        self.assertEqual(run.stderr, "")
        pids = run.stdout.split()
        names = {name for pid in pids for name in (f"leak.{pid}.log", f"{pid}-leak.json")}
        self.assertEqual({path.name for path in folder.iterdir()}, names)
        for pid in pids:
            self.assertIn("gleaner", (folder / f"leak.{pid}.log").read_text())

    def test_forked_child_adds_its_pid(self):
        folder = self.scratch()
        run = self.leak(preload(LIBRARY, f"trace=1:log={folder}/log:stats={folder}/stats"), "fork")
        child = int(run.stdout.split()[0])
        names = {"log", "stats", f"log.{child}", f"stats.{child}"}
        self.assertEqual({path.name for path in folder.iterdir()}, names)

    def test_relative_name_outlasts_chdir_and_an_executed_child_adds_its_pid(self):
        folder = self.scratch()
        (folder / "elsewhere").mkdir()
        script = '"$0" 32; cd elsewhere; echo $$'
        run = self.call(
            ["env", "-C", folder, f"LD_PRELOAD={LIBRARY}", "GLEANER_OPTIONS=stats=stats"]
            + ["bash", "-c", script, program("leak.c")]
        )
        child = int(run.stdout.split()[0])
        self.assertEqual(json.loads((folder / "stats").read_text())["cycles"], 0)
        self.assertGreater(json.loads((folder / f"stats.{child}").read_text())["cycles"], 0)

    def test_unwritable_file_is_named_and_the_program_succeeds(self):
        path = self.scratch() / "missing" / "stats"
        self.assertIn(str(path), self.one_message(self.leak(preload(LIBRARY, f"stats={path}"))))


if __name__ == "__main__":
    unittest.main()

"""The longest stall, what would shorten it, and which part of a run is measured."""

import json
import os
import signal
import subprocess
import time
import unittest
from pathlib import Path

from measurements import HOSTILE_NAME, LITTER, MeasureTest, fixture, parking, stall, stalled
from support import process
from support.paths import GLEANER

RT_SIGTIMEDWAIT = 128


class Remedies(MeasureTest):
    def remedies(self, stats, **events):
        saved = fixture("events") | {"delays": [], "stats": stats} | events
        return json.loads(self.render(saved, "json"))["remedies"]

    def test_text_leads_with_the_stall(self):
        longest = stall(1_500_000, stop=6600, assist=153_400, roots=9)
        text = self.render(stalled(fixture("stats"), longest, stall(9000, stop=6600)), "text")
        self.assertEqual(text.splitlines()[2:4], [
            "Longest stall  160 ms at 1.500 s: 153 ms assists, 6.6 ms stopping threads",
            "Longest pause  6.6 ms at 0.009 s: 6.6 ms stopping threads"])
        self.assertRegex(" ".join(text.split()),
                         "What helps The longest stall, 160 ms, is over the target of 500 us, and "
                         "96% of it went to assists. .*--growth.* The longest pause, .*--markers=1")

    def test_the_remedy_follows_what_dominated(self):
        plain = fixture("stats") | {"cycles": 1, "cycles_by_barrier": {"uffd": 1}}
        for stats, part, words in [
            (plain, "stop", "than cores"),
            (plain, "roots", "fewer threads"),
            (plain, "rescan", "--markers"),
            (parking(plain), "rescan", "--barrier=optimistic"),
            (plain | {"cycles_by_barrier": {"none": 1}}, "rescan", "--barrier=auto"),
            (plain | {"cycles_by_barrier": {"snapshot": 1}}, "barrier", "--barrier=uffd"),
            (parking(plain), "eviction", "--mode=collect"),
            (plain, "report", "less often"),
            (plain, "fault", "--barrier=uffd"),
            (plain | {"cycles_by_trigger": {"limit": 1}}, "assist", "Raise --limit"),
            (plain, "memory", "refused memory"),
        ]:
            with self.subTest(part=part, words=words):
                longest = stall(0, **{"stop": 100, "assist": 200} | {part: 900})
                [remedy] = self.remedies(stalled(stats, longest, longest))
                self.assertEqual((remedy["of"], remedy["cause"]), ("longest_stall", part))
                self.assertIn(words, remedy["text"])

    def test_assists_after_marking_are_put_down_to_eviction(self):
        phases = {"start_ns": 0, "marked_ns": 10**7, "end_ns": 2 * 10**7}
        cycles = [fixture("events")["cycles"][0] | phases]
        causes = [self.remedies(stalled(parking(fixture("stats")), stall(start_us, assist=4000)),
                                cycles=cycles)[0]["cause"] for start_us in (7000, 9000)]
        self.assertEqual(causes, ["assist", "eviction"])

    def test_an_assist_that_overslept_is_put_down_to_the_cores(self):
        stats = stalled(fixture("stats"), stall(1000, assist=9000))
        for count, cause in (1, "cores"), (30, "assist"):
            each_ns = 9_000_000 // count
            delays = [{"kind": "assist", "start_ns": 1_000_000 + i * each_ns, "total_ns": each_ns}
                      for i in range(count)]
            self.assertEqual(self.remedies(stats, delays=delays)[0]["cause"], cause)

    def test_no_remedy_within_the_target(self):
        self.assertEqual(self.remedies(stalled(fixture("stats"), stall(0, assist=500))), [])

    def test_the_stall_is_in_the_trace_and_the_metrics(self):
        stats = stalled(fixture("stats"), stall(70, **{HOSTILE_NAME: 2500}))
        trace = json.loads(self.render(fixture("events") | {"stats": stats}, "trace"))
        self.assertEqual([(event["ts"], event["dur"]) for event in trace["traceEvents"]
                          if event["name"] == "longest stall"], [(70, 2500)])
        self.assertRegex(self.render(stats, "prometheus"), r"longest_stall_seconds{.*} 0.0025\n")
        self.assertNotIn("\x1b", self.render(stats, "text"))

    def test_warmup_counts_only_in_the_timeline(self):
        report = self.measure("--warmup=1h", "--", LITTER, "16", "leak", "cycles")
        self.assertTrue(report["processes"][0]["pauses"])
        self.assertEqual(report["pause_us"]["count"], 0)
        self.assertEqual(report["longest_stall"]["length_us"], 0)
        self.assertIn("nothing: the warm-up of 60 min is longer than", self.render(report, "text"))


class Live(MeasureTest):
    def host(self):
        command = [GLEANER, "run", "--mode=collect", "--", LITTER, "32", "leak", "wait"]
        child = self.start(command, greeting=b"done\n")
        self.gleaner("collect", child.pid)  # so that no cycle is under way
        return child

    def test_the_timeline_so_far(self):
        pid = self.host().pid
        report = self.measure(pid)
        [timeline] = report["processes"]
        self.assertEqual((report["kind"], report["pid"]), ("pauses", pid))
        self.assertGreater(len(timeline["cycles"]), 2)
        self.assertEqual(len(timeline["pauses"]), report["pause_us"]["count"])
        self.assert_stall_matches_the_events(report)
        self.assertRegex(self.gleaner("pauses", pid).stdout, r"^litter, .*\n\nLongest stall")

    def test_a_duration_leaves_out_the_past_and_can_be_cut_short(self):
        pid = self.host().pid
        command = [GLEANER, "pauses", "--duration=1h", "--format=json", str(pid)]
        with process.started(command, stdout=subprocess.PIPE) as watcher:
            waiting = Path(f"/proc/{watcher.pid}/syscall")
            while not waiting.read_text().startswith(f"{RT_SIGTIMEDWAIT} "):
                self.assertIsNone(watcher.poll())
                time.sleep(0.01)
            self.gleaner("heap", pid)
            watcher.send_signal(signal.SIGINT)
            report = json.loads(watcher.communicate(timeout=30)[0])
        pauses = report["processes"][0]["pauses"]
        self.assertEqual(report["warmup_us"] + report["duration_us"], report["elapsed_us"])
        self.assertEqual(report["pauses_by_kind"]["report"], 1)
        self.assertEqual(report["delay_us"]["assist"]["count"], 0)
        for count in (report["pause_us"]["count"], sum(report["pauses_by_kind"].values()),
                      sum(band["count"] for band in report["pause_histogram"])):
            self.assertEqual(count, len(pauses))
        self.assertLess(len(pauses), self.measure(pid)["pause_us"]["count"])
        self.assertLessEqual(report["pause_us"]["p99"], report["pause_us"]["max"] * 33 / 32 + 1)
        self.assert_stall_matches_the_events(report)

    def test_errors_name_the_cause(self):
        me = os.getpid()
        for arguments, code, cause in [
            ([], 2, "expected a process id, or a command"),
            ([me], 1, "not running under gleaner"),
            (["--duration=0", me], 2, "--duration"),
            (["--warmup=1s", me], 2, "--duration leaves out its past"),
            (["--compare=barrier", me], 2, "goes with a command"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, self.gleaner("pauses", *arguments, status=code).stderr)


if __name__ == "__main__":
    unittest.main()

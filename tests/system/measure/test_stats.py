"""`gleaner stats` on running processes."""

import json
import os
import subprocess
import unittest

from measurements import HOSTILE_NAME, LITTER, MeasureTest
from support import process
from support.paths import GLEANER


class Stats(MeasureTest):
    def host(self, binary=LITTER, launcher=()):
        command = [*launcher, GLEANER, "run", "--", binary, "64", "leak", "wait"]
        return self.start(command, greeting=b"done\n")

    def read(self, *arguments, launcher=()):
        return self.gleaner("stats", *arguments, launcher=launcher).stdout

    def test_one_process(self):
        pid = self.host().pid
        stats = json.loads(self.read("--format=json", pid))
        self.assertEqual((stats["version"], stats["pid"]), (1, pid))
        for key in "reclaimed_bytes", "parked_bytes", "evicted_bytes", "store_bytes":
            self.assertGreater(stats[key], 0, key)
        self.assertGreaterEqual(stats["pause_us"]["count"], stats["cycles"])
        self.assertRegex(self.read(pid),
                         rf"^litter, pid {pid}, .*\n\nLongest stall +\d(?s:.*)"
                         r"\nMode +park\nCycles +[1-9]")

    def test_the_cpu_time_of_reports_is_not_taken_from_the_program(self):
        pid = self.host().pid
        readings = [json.loads(self.read("--format=json", pid))]
        for _ in range(3):
            self.gleaner("heap", pid)
        readings.append(json.loads(self.read("--format=json", pid)))
        total, collector = (readings[1][key] - readings[0][key]
                            for key in ("cpu_us", "collector_cpu_us"))
        self.assertGreater(collector, 0)
        self.assertGreater(total, 0.9 * collector)

    def test_metrics_of_a_process_with_any_name(self):
        link = self.folder / HOSTILE_NAME
        link.symlink_to(LITTER)
        samples = self.metrics(self.read("--format=prometheus", self.host(link).pid))
        cycles = [n for series, n in samples.items() if series.startswith("gleaner_cycles_total")]
        self.assertGreater(sum(cycles), 0)

    def test_the_textfile_is_replaced_and_never_rewritten(self):
        textfile = self.folder / "gleaner.prom"
        textfile.write_text("old")
        with textfile.open() as reader:
            self.read("--format=prometheus", "-o", textfile, self.host().pid)
            self.assertEqual(reader.read(), "old")
        self.assertTrue(self.metrics(textfile.read_text()))
        self.assertEqual(os.listdir(self.folder), ["gleaner.prom"])

    def test_watch_has_a_json_line_for_each_reading(self):
        lines = self.read("--watch=10ms", "--count=3", "--format=json", self.host().pid)
        first, second, third = (json.loads(line)["elapsed_us"] for line in lines.splitlines())
        self.assertLess(first, second)
        self.assertLess(second, third)

    def test_watch_ends_with_the_process(self):
        child = self.host()
        command = [GLEANER, "stats", "--watch=20ms", str(child.pid)]
        with process.started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
            heading, first_row = (watcher.stdout.readline().split() for _ in range(2))
            child.stdin.close()
            _, last_words = watcher.communicate(timeout=30)
        self.assertEqual(heading[:4], [b"uptime", b"heap", b"live", b"cycles"])
        self.assertGreater(int(first_row[5]), 0)
        self.assertEqual(heading[-3:], [b"parked", b"store", b"uses"])
        self.assertRegex(b" ".join(first_row), rb"% [\d.]+ MiB [\d.]+ MiB 0$")
        self.assertEqual(watcher.returncode, 0, last_words)
        self.assertIn(b"has exited", last_words)

    def test_listing(self):
        # In a network namespace of their own, so that no other process is listed or asked.
        alone = ["unshare", "--user", "--map-root-user", "--net"]
        if process.run([*alone, "true"]).code != 0:
            self.skipTest("user namespaces are not available")
        self.assertIn("No process", self.read(launcher=alone))
        first = self.host(launcher=alone).pid
        beside = ["nsenter", f"--target={first}", "--user", "--net", "--preserve-credentials"]
        pids = sorted([first, self.host(launcher=beside).pid])
        rows = [line.split() for line in self.read(launcher=beside).splitlines()[1:]]
        self.assertEqual([(int(row[0]), row[-1]) for row in rows],
                         [(pid, "litter") for pid in pids])
        listed = json.loads(self.read("--format=json", launcher=beside))
        self.assertEqual([stats["pid"] for stats in listed["processes"]], pids)
        samples = self.metrics(self.read("--format=prometheus", launcher=beside))
        self.assertEqual(sum(series.startswith("gleaner_heap_bytes") for series in samples), 2)

    def test_errors_name_the_cause(self):
        me = os.getpid()
        for arguments, code, cause in [
            ([me], 1, "not running under gleaner"),
            (["redis"], 2, "not a process id"),
            (["--watch=0", me], 2, "--watch"),
            (["--watch", "--count=none", me], 2, "--count"),
            (["--count=2", me], 2, "goes with --watch"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, self.gleaner("stats", *arguments, status=code).stderr)


if __name__ == "__main__":
    unittest.main()

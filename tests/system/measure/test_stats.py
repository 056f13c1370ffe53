"""`gleaner stats` on running processes."""

import json
import os
import subprocess
import unittest

from common import GLEANER, HOSTILE_NAME, LITTER, Case
from support import process

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


class Stats(Case):
    def start(self, program=LITTER, before=()):
        command = [*before, GLEANER, "run", "--", program, "64", "leak", "wait"]
        child = self.resources.enter_context(process.started(command, **PIPES))
        self.assertEqual(child.stdout.readline(), b"done\n")
        return child

    def read(self, *arguments, before=()):
        return self.gleaner("stats", *arguments, before=before).stdout.decode()

    def test_one_process(self):
        pid = self.start().pid
        stats = json.loads(self.read("--format=json", pid))
        self.assertEqual((stats["version"], stats["pid"]), (1, pid))
        for key in "reclaimed_bytes", "parked_bytes", "evicted_bytes", "store_bytes":
            self.assertGreater(stats[key], 0, key)
        self.assertGreaterEqual(stats["pause_us"]["count"], stats["cycles"])
        self.assertRegex(self.read(pid),
                         rf"^measure_litter, pid {pid}, .*\n\nMode +park\nCycles +[1-9]")

    def test_metrics_of_a_process_with_any_name(self):
        link = self.folder / HOSTILE_NAME
        link.symlink_to(LITTER)
        samples = self.metrics(self.read("--format=prometheus", self.start(link).pid))
        cycles = [n for series, n in samples.items() if series.startswith("gleaner_cycles_total")]
        self.assertGreater(sum(cycles), 0)

    def test_the_textfile_is_replaced_and_never_rewritten(self):
        textfile = self.folder / "gleaner.prom"
        textfile.write_text("old")
        with textfile.open() as reader:
            self.read("--format=prometheus", "-o", textfile, self.start().pid)
            self.assertEqual(reader.read(), "old")
        self.assertTrue(self.metrics(textfile.read_text()))
        self.assertEqual(os.listdir(self.folder), ["gleaner.prom"])

    def test_watch_has_a_json_line_for_each_reading(self):
        lines = self.read("--watch=10ms", "--count=3", "--format=json", self.start().pid)
        first, second, third = (json.loads(line)["elapsed_us"] for line in lines.splitlines())
        self.assertLess(first, second)
        self.assertLess(second, third)

    def test_watch_ends_with_the_process(self):
        child = self.start()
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
        if subprocess.run([*alone, "true"]).returncode != 0:
            self.skipTest("user namespaces are not available")
        self.assertIn("No process", self.read(before=alone))
        first = self.start(before=alone).pid
        beside = ["nsenter", f"--target={first}", "--user", "--net", "--preserve-credentials"]
        pids = sorted([first, self.start(before=beside).pid])
        rows = [line.split() for line in self.read(before=beside).splitlines()[1:]]
        self.assertEqual([(int(row[0]), row[-1]) for row in rows],
                         [(pid, "measure_litter") for pid in pids])
        listed = json.loads(self.read("--format=json", before=beside))
        self.assertEqual([stats["pid"] for stats in listed["processes"]], pids)
        samples = self.metrics(self.read("--format=prometheus", before=beside))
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
                self.assertIn(cause, self.gleaner("stats", *arguments, code=code).stderr)


if __name__ == "__main__":
    unittest.main()

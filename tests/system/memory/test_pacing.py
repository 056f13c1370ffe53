"""The soft limit, pacing, shrinking when idle, and collecting before malloc gives up."""

import json
import subprocess
import time
import unittest

from support import process
from support.collector import preload
from support.compiler import program
from support.harness import Test
from support.paths import LIBRARY


class SoftLimit(Test):
    def hiccup(self, options):
        command = [program("hiccup.c"), "128", "ring", "leak", "2"]
        return self.call(command, preload(LIBRARY, options))

    def test_peak_stays_within_five_percent(self):
        run = self.hiccup("mode=collect:limit=192M")  # Its leaks lie among blocks that stay.
        self.assertLessEqual(run.peak_mib, 192 * 1.05)
        self.assertEqual(run.stderr, "")

    def test_limit_alone_starts_cycles(self):
        settings = preload(LIBRARY, "growth=off:limit=64M")
        run = self.call([program("leak.c"), "256"], settings)
        self.assertLessEqual(run.peak_mib, 64 * 1.05)

    def test_the_limit_gives_way_to_leaks_that_cannot_be_evicted(self):
        recording = self.recorded("limit=32M:store_limit=0")
        self.call([program("leak.c"), "256"], recording.settings)
        self.assertLess(recording.total("cycles"), 30)

    def test_live_data_over_the_limit_is_said_once_and_the_program_goes_on(self):
        run = self.hiccup("limit=64M")
        self.assertIn("limit", self.one_message(run))
        self.assertGreater(json.loads(run.stdout)["ops_per_s"], 0)


class Pacing(Test):
    def test_a_steady_heap_of_short_lived_blocks_stops_cycling(self):
        recording = self.recorded()
        self.call([program("allocator.c"), "large", "2"], recording.settings)
        self.assertLessEqual(recording.total("cycles"), 8)

    def test_a_heap_that_is_filled_and_emptied_over_and_over_seldom_cycles(self):
        recording = self.recorded()
        self.call([program("refill.c"), "200"], recording.settings)
        self.assertLess(recording.total("cycles"), 50)

    def test_the_goal_follows_a_heap_that_the_program_empties(self):
        for options, block_kib, way in (
            ("", 128 << 10, "free"),
            ("", 128 << 10, "realloc"),
            ("", 1, "free"),
            ("", 1, "fork"),
            ("generational=1", 1, "free"),
            ("growth=off:limit=48M", 1, "free"),
        ):
            with self.subTest(options=options, block_kib=block_kib, way=way):
                command = [program("shrink.c"), str(block_kib), way]
                run = self.call(command, preload(LIBRARY, options))
                self.assertLess(int(run.stdout), 64)


class Idle(Test):
    def test_sleeping_process_shrinks(self):
        settings = preload(LIBRARY, "growth=off:period=1s")
        command = process.with_settings(settings, [program("leak.c"), "500", "wait"])
        with process.started(command, stdout=subprocess.PIPE) as child:
            self.assertEqual(int(child.stdout.readline()), child.pid)
            deadline = time.monotonic() + 5
            while process.resident_mib(child.pid) >= 50 and time.monotonic() < deadline:
                time.sleep(0.1)
            self.assertTrue(0 < process.resident_mib(child.pid) < 50)


class HardLimit(Test):
    def confined(self, limit, command):
        # Only reuse makes room: parked blocks keep their addresses, which these limits count.
        settings = preload(LIBRARY, "mode=collect:growth=off:period=off")
        confine = ["prlimit", f"--{limit}={256 << 20}"]
        return self.call(confine + process.with_settings(settings, command))

    def test_a_cycle_runs_before_malloc_refuses(self):
        for limit in "as", "data":
            with self.subTest(limit):
                run = self.confined(limit, [program("survive.c"), "640"])
                self.assertEqual(int(run.stdout), 0)

    def test_malloc_refuses_when_all_is_live_and_recovers(self):
        for limit in "as", "data":
            with self.subTest(limit):
                self.confined(limit, [program("exhaust.c")])


if __name__ == "__main__":
    unittest.main()

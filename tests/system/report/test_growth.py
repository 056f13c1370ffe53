"""Growth over time: baselines, gleaner diff, and reports that a process saves by itself."""

import json
import time
import unittest

from reports import FORMATS, ReportTest, by_size, functions
from support import browser
from support.compiler import program
from support.paths import GLEANER

EXACT = ["--mode=report", "--stacks=all", "--growth=off", "--period=off"]
STEP_BYTES = 262 * 4000


def leak(function, line, size):
    return {"bytes": size, "blocks": size // 8, "direct": True,
            "stack": [{"function": function, "file": "a.c", "line": line}]}


def leaks(time_ms, *entries, **more):
    return {"version": 1, "pid": 7, "time_ms": time_ms, "leaks": entries, **more,
            **{f"leaked_{key}": sum(one[key] for one in entries) for key in ("bytes", "blocks")}}


class SwellingTest(ReportTest):
    def setUp(self):
        self.saved = self.folder / "saved.d"
        self.saved.mkdir()

    def swelling(self, *flags):
        return self.start([GLEANER, "run", *EXACT, *flags, "--", program("swelling.c")])

    def swell(self, child, steps=1):
        for _ in range(steps):
            child.stdin.write(b"\n")
            self.assertEqual(child.stdout.readline(), b"ready\n")
        return child

    def await_new_file(self):
        known, deadline = set(self.saved.iterdir()), time.monotonic() + 30
        while not set(self.saved.iterdir()) - known:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def test_each_viewer_has_a_baseline(self):
        def growth(viewer):
            return self.look("heap", child, f"--baseline={viewer}").get("growth_bytes")

        child = self.swelling()
        self.assertIsNone(growth("ann"))
        self.swell(child)
        self.assertAlmostEqual(growth("bob"), STEP_BYTES, delta=1000)
        self.swell(child, 2)
        self.assertAlmostEqual(growth("bob"), 2 * STEP_BYTES, delta=1000)
        self.assertAlmostEqual(growth("ann"), 3 * STEP_BYTES, delta=1000)
        for user, steps in ("cy", 0), ("di", 1), ("cy", 2):
            done = self.gleaner("heap", "--format=json", child.pid, settings={"SUDO_USER": user})
            self.assertAlmostEqual(json.loads(done.stdout)["growth_bytes"], steps * STEP_BYTES,
                                   delta=1000)
            self.swell(child)

    def test_a_timer_keeps_the_first_report_and_a_bounded_number(self):
        child = self.swelling(f"--save={self.saved}", "--save_every=100ms", "--save_keep=4")
        foreign = self.save("notes", "saved.d/gleaner-1-2-3.raw.txt")
        self.await_new_file()
        first = min(self.saved.glob("*.raw"))
        for _ in range(6):
            self.swell(child)
            self.await_new_file()
        self.await_new_file()
        child.kill()
        child.wait()
        self.assertIn(len(list(self.saved.glob("*.raw"))), (4, 5))  # it may die before thinning
        self.assertTrue(first.exists() and foreign.exists())
        self.save(first.read_bytes()[:-9], "saved.d/cut short")

        done = self.gleaner("report", "--format=json", self.saved)
        self.assertIn("cut short is left out", done.stderr)
        [process] = json.loads(done.stdout)["processes"]
        hoard, lost = process["series"][:2]
        self.assertEqual((hoard["kind"], hoard["growth"]), ("live", 6 * STEP_BYTES))
        self.assertEqual(lost["kind"], "leaked")
        self.assertEqual(hoard["values"], sorted(hoard["values"]))
        self.assertRegex(self.render(done.stdout), r"\+6,288,000 .*#  live: hoard \(swelling.c:")
        latest = self.as_json(self.saved, "--tree", "--kind=heap")
        self.assertIn("hoard", functions(latest["sites"][0]))

    def test_a_threshold(self):
        child = self.swelling(f"--save={self.saved}", "--save_every=off", "--save_step=32M")
        time.sleep(0.3)
        self.assertEqual(list(self.saved.iterdir()), [])
        self.swell(child, 35)
        if not any(self.saved.iterdir()):
            self.await_new_file()
        self.look("leaks", child)  # waits for the file to be whole
        [path] = self.saved.iterdir()
        self.assertEqual(self.as_json(path, "--kind=heap")["cause"], "growth")

    def test_a_failed_allocation(self):
        self.gleaner("run", "--stacks=sampled", "--save=saved.d", "--save_step=off", "--",
                     "sh", "-c", 'ulimit -v 300000; exec "$0" all', program("swelling.c"), status=3)
        [path] = self.folder.glob("saved.d/*")
        report = self.as_json(path, "--kind=heap")
        self.assertEqual(report["cause"], "no_memory")
        self.assertIn("hoard", functions(report["sites"][0]))
        self.assertGreater(report["live_bytes"], 150_000_000)

    def test_a_missing_directory_is_said_once(self):
        done = self.gleaner("run", "--save=gone", "--save_every=100ms", "--", "sleep", "0.7")
        self.assertIn("no such directory", self.one_message(done))

    def test_a_diff_of_one_process(self):
        child = self.swelling()
        older = self.save(self.look("heap", child), "older")
        newer = self.save(self.look("heap", self.swell(child, 2)), "newer")
        done = self.gleaner("diff", "--format=json", older, newer)
        self.assertEqual(by_size(json.loads(done.stdout)["sites"])[4000]["growth_bytes"],
                         2 * STEP_BYTES)
        for form in FORMATS:
            self.gleaner("diff", f"--format={form}", "-o", form, older, newer)
        self.assertRegex((self.folder / "folded").read_text(), rf"hoard {2 * STEP_BYTES}\n")


class SavedTest(ReportTest):
    def test_a_diff_across_builds(self):
        older = self.save(leaks(1000, leak("moved", 10, 80), leak("same", 20, 16),
                                leak("fixed", 30, 8)), "older")
        newer = self.save(leaks(3000, leak("moved", 12, 800), leak("same", 22, 16),
                                leak("fresh", 40, 24)), "newer")
        report = json.loads(self.gleaner("diff", "--format=json", older, newer, status=23).stdout)
        self.assertEqual([(functions(one)[0], one["growth_bytes"]) for one in report["leaks"]],
                         [("moved", 720), ("fresh", 24), ("fixed", -8)])
        self.assertEqual((report["growth_bytes"], report["since_previous_ms"]), (736, 2000))
        junit = self.gleaner("diff", "--format=junit", older, newer, status=23).stdout
        self.assertEqual(junit.count("<failure"), 2)
        self.assertIn("no change", self.gleaner("diff", newer, newer).stdout)
        heap = self.save({"version": 1, "live_bytes": 0, "sites": []}, "heap")
        self.assert_fails("one of heap", "diff", older, heap)
        self.assert_fails("expected two files", "diff", older, status=2)

    @browser.needed
    def test_the_growth_page_shows_names_as_text(self):
        awkward = '</script><img src=x onerror="alert(1)"> & \u2028 \U0001f600'
        for minute in range(5):
            self.save(leaks(60000 * minute, leak(awkward, 1, 800 * minute + 8), leak("flat", 2, 8),
                            program=awkward), f"series/{minute}.json")
        self.save(leaks(0, leak("other", 1, 8), pid=8), "series/other.json")
        page = self.render(self.folder / "series", "--format=html")
        seen = browser.evaluate(page, 'return [texts("h1"), texts("summary"), count("img"), '
                                      'count("option"), count("circle")];')
        self.assertEqual(seen, [[f"Growth of {awkward} (pid 7)"],
                                [f"{awkward} (a.c:1)", "flat (a.c:2)"], 0, 2, 15])


if __name__ == "__main__":
    unittest.main()

"""The commands with the real library, on real programs."""

import json
import platform
import re
import signal
import unittest

from reports import PRODUCTION, ReportTest, by_size, functions, line_of, lines_in
from support import workloads
from support.compiler import program, source_of
from support.paths import GLEANER

SOURCE = source_of("orders.c")
RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")


class RealLeaksTest(ReportTest):
    @unittest.skipUnless(RELEASE == "bookworm", "valgrind's figures are for Debian 12")
    def test_agrees_with_valgrind(self):
        """The script's header holds valgrind's figures for the Debian 12 programs."""
        rows = re.findall(r"^#   (\S+) .* ([\d,]+) bytes, ([\d,]+) blocks",
                          workloads.LEAKS.read_text(), re.MULTILINE)
        self.assertEqual(len(rows), 4)
        for name, *figures in rows:
            with self.subTest(name):
                output = self.folder / name
                self.call([workloads.LEAKS, name, 1000, GLEANER, "leaks", "--format=json",
                           "-o", output, "--"], status=23)
                report = json.loads(output.read_text())
                for unit, figure in zip(("bytes", "blocks"), figures):
                    truth, found = int(figure.replace(",", "")), report[f"leaked_{unit}"]
                    self.assertTrue(0.99 * truth <= found <= truth, f"{found} of {truth} {unit}")
                    self.assertEqual(sum(leak[unit] for leak in report["leaks"]), found)

    def test_a_healthy_program_keeps_its_output_and_status(self):
        done = self.gleaner("leaks", "--", "jq", "-e", ".a", stdin='{"a": false}', status=1)
        self.assertEqual(done.stdout, "false\n")
        self.assertRegex(done.stderr, r"\Ajq \(pid \d+\) has no leaks\n\Z")

    def test_a_healthy_python_has_no_leaks(self):
        script = ("data = {i: [str(i) * 200, {i}] for i in range(50000)}\n"
                  "print('ready', flush=True); input()")
        python = self.start([GLEANER, "run", *PRODUCTION, "--", "/usr/bin/python3", "-Sc", script])
        report = self.look("leaks", python)
        self.assertEqual(report["leaks"], [])
        self.assertGreater(report["live_bytes"], 40_000_000)


class OrdersTest(ReportTest):
    @classmethod
    def setUpClass(cls):
        cls.orders = program("orders.c")

    def test_exit_conventions(self):
        done = self.gleaner("leaks", "--", self.orders, 5000, status=23)
        self.assertIn(f"{SOURCE}:{line_of(SOURCE, 'the order')}", done.stderr)
        self.assertRegex(done.stderr, r"holding\n.* blocks from parse_order")
        self.assertNotIn("libgleaner", done.stderr)
        self.gleaner("leaks", "--exitcode=9", "--", self.orders, 5000, status=9)
        self.gleaner("leaks", "--exitcode=0", "--", self.orders, 5000)

    def test_suppressing_a_leak_covers_what_it_holds(self):
        done = self.gleaner("leaks", "--suppressions", self.save("leak:^xmalloc$"), "--",
                            self.orders, 5000)
        self.assertIn("Suppressions used", done.stderr)

    def test_each_process_has_its_file(self):
        output = self.folder / "leaks.json"
        self.gleaner("leaks", "--format=json", "-o", output, "--",
                     "sh", "-c", 'cd /; "$0" 5000; exec "$0" 10', self.orders, status=23)
        self.assertEqual(json.loads(output.read_text())["leaked_blocks"], 0)
        [path] = self.folder.glob("leaks.json.*")
        child = json.loads(path.read_text())
        self.assertEqual(path.suffix, f".{child['pid']}")
        self.assertIn(child["leaked_blocks"], range(198, 201))

    def test_a_killed_program_has_no_report(self):
        stale = self.save("an earlier report")
        done = self.gleaner("leaks", "-o", stale, "--", "sh", "-c", "kill -KILL $$",
                            status=-signal.SIGKILL)
        self.assertIn("no report from process", done.stderr)
        self.assertEqual(stale.read_text(), "")

    def test_allocation_profile(self):
        report = json.loads(self.gleaner("allocs", "--format=json", "-o", "-", "--",
                                         self.orders, 5000).stdout)
        by_caller = {functions(entry)[1]: entry for entry in report["allocations"]
                     if functions(entry)[0] == "xmalloc"}
        figures = {name: [by_caller[name][key] for key in ("bytes", "blocks", "young_blocks")]
                   for name in ("parse_order", "remember")}
        self.assertEqual(figures, {"parse_order": [16 * 5000, 5000, 4900],
                                   "remember": [112 * 4900, 4900, 0]})

    def serve_batch(self, server):
        server.stdin.write(b"\n")
        self.assertEqual(server.stdout.readline(), b"served\n")
        return server

    def test_the_hunt_of_the_manual(self):
        server = self.start([GLEANER, "run", *PRODUCTION, "--", self.orders])
        self.look("leaks", self.serve_batch(server))
        leaks = self.look("leaks", self.serve_batch(server))
        self.assertAlmostEqual(leaks["leaked_blocks"] - leaks["previous_blocks"], 4000, delta=40)
        self.assertIn(line_of(SOURCE, "the order"),
                      [line for leak in leaks["leaks"] for line in lines_in(SOURCE, leak)])
        self.look("heap", server)
        largest = self.look("heap", self.serve_batch(server))["sites"][0]
        self.assertIn(line_of(SOURCE, "the receipt"), lines_in(SOURCE, largest))
        self.assertGreater(largest["growth_bytes"], 0)
        self.assertEqual(largest["held_by"][0], "g_ledger")
        self.assertRegex(self.gleaner("collect", server.pid).stdout, "reclaimed +0 bytes")

    def test_a_sampled_profile_is_near_the_truth(self):
        server = self.start([GLEANER, "run", *PRODUCTION, "--", self.orders])
        for _ in range(10):
            self.serve_batch(server)
        profile = self.look("allocs", server)
        receipts = profile["allocations"][0]
        self.assertTrue(profile["estimated"] and "remember" in functions(receipts))
        self.assertAlmostEqual(receipts["blocks"], 980_000, delta=250_000)  # six deviations

    def test_reclaimed_leaks_stay_in_the_report(self):
        server = self.start([GLEANER, "run", "--mode=collect", "--stacks=all", "--", self.orders])
        reclaimed = self.look("collect", self.serve_batch(server))["reclaimed_blocks"]
        report = self.look("leaks", server)
        self.assertGreater(reclaimed, 0)
        self.assertIn(report["reclaimed_blocks"], range(3960, 4001))
        order = by_size(leak for leak in report["leaks"] if leak["kind"] == "reclaimed")
        self.assertIn("parse_order", functions(order[16]))

    def test_without_stacks_leaks_are_still_counted(self):
        server = self.start([GLEANER, "run", "--mode=report", "--", self.orders])
        report = self.look("leaks", self.serve_batch(server))
        self.assertIn(report["leaked_blocks"], range(3960, 4001))
        self.assertTrue(report["rounded"])
        self.assert_fails("stacks=sampled", "allocs", server.pid)

    def test_a_running_binary_that_was_deleted_keeps_its_names(self):
        copy = self.executable("orders", self.orders.read_bytes())
        server = self.serve_batch(self.start([GLEANER, "run", *PRODUCTION, "--", copy]))
        copy.unlink()
        self.assertIn("remember", self.gleaner("heap", server.pid).stdout)


class EndingsTest(ReportTest):
    def assert_leak_of_main(self, report):
        self.assertIn("main", functions(by_size(report["leaks"])[100]))

    def test_the_report_arrives(self):
        for scene in ("closes_everything", "has_no_descriptor_left", "skips_handlers",
                      "leaves_a_thread_running", "ends_its_last_thread", "fails_to_exec"):
            with self.subTest(scene):
                report = self.leaks_of(program("endings.c"), scene)
                self.assert_leak_of_main(report)
                self.assertEqual(len(report["leaks"]), 1)

    def test_a_live_report_just_after_a_failed_exec(self):
        child = self.start([GLEANER, "run", "--stacks=all", "--", program("endings.c"),
                           "waits_after_failing_to_exec"])
        self.assert_leak_of_main(self.look("leaks", child))

    def test_after_a_signal(self):
        for scene, number in (("waits", signal.SIGTERM), ("waits", signal.SIGINT),
                              ("waits_with_a_handler", signal.SIGTERM)):
            with self.subTest(scene, signal=number):
                output = self.folder / "report"
                tool = self.start(["env", "--default-signal", GLEANER, "leaks", "--format=json",
                                  "-o", output, "--", program("endings.c"), scene])
                tool.send_signal(number)
                self.assertEqual(tool.wait(30), 23)
                report = json.loads(output.read_text())
                self.assert_leak_of_main(report)
                self.assertEqual(report["signal"], number)

    def test_a_forked_child_has_its_own_report(self):
        parent = self.leaks_of(program("endings.c"), "forks")
        [child] = (json.loads(path.read_text()) for path in self.folder.glob("leaks.json.*"))
        self.assertEqual(by_size(parent["leaks"]).keys(), {100})
        self.assertEqual(by_size(child["leaks"]).keys(), {100, 200})
        self.assertEqual(child["parent_pid"], parent["pid"])


class CallsTest(ReportTest):
    def test_ignored_blocks_are_no_leaks(self):
        report = self.leaks_of(program("calls.c"), "ignores")
        self.assertEqual(by_size(report["leaks"]).keys(), {301, 302, 303})
        report = self.leaks_of(program("calls.c"), "ignores", flags=["--stacks=off"])
        self.assertIn(report["leaked_blocks"], range(24, 31))

    def test_a_check_on_demand(self):
        done = self.gleaner("run", "--", program("calls.c"), "checks")
        self.assertEqual(done.stdout, "0 1\n")
        self.assertRegex(done.stderr, r"\Agleaner.* bytes leaked in \d+ blocks.*\n\Z")

    def test_the_header_works_with_and_without_the_library(self):
        self.assertEqual(self.call([program("calls.c"), "collects"]).stdout, "-1 -1 0 0\n")
        done = self.gleaner("run", "--mode=collect", "--", program("calls.c"), "collects")
        self.assertRegex(done.stdout, r"\A0 0 1 (99\d|1000)\n")


if __name__ == "__main__":
    unittest.main()

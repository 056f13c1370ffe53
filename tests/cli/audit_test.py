"""`gleaner audit`: its verdicts, and how it stands in for the program that it waits for."""

import json
import os
import signal
import subprocess
import unittest

from harness import GLEANER, PROGRAMS, Case
from support import process

LIST = PROGRAMS / "list"
LEAKY = ["bash", "-c", 'for i in {1..20000}; do eval "if a; then ("; done 2>&-; sleep 0.3; :']
NO_CYCLES = ["--growth=off", "--period=off"]


class Verdicts(Case):
    def audit(self, *command, status):
        done = self.gleaner("audit", "--format=json", "-o", "-", "--", *command, status=status)
        return json.loads(done.stdout)

    def test_a_plain_list_is_safe(self):
        report = self.audit(LIST, "plain", status=0)
        self.assertEqual((report["version"], report["verdict"]), (1, "safe"))
        self.assertEqual(report["false_verdicts"], 0)
        self.assertGreater(report["cycles"], 0)
        self.assertEqual(report["processes"][0]["reclaimed_bytes"], 0)

    def test_the_text_gives_the_evidence_and_its_limits(self):
        done = self.gleaner("audit", "--", LIST, "plain")
        self.assertRegex(done.stderr, r"safe for this run: no false verdict in [1-9]\d* cycle")
        self.assertIn("only reads through a hidden pointer", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_an_xor_linked_list_is_not_safe(self):
        done = self.gleaner("audit", "--", LIST, "xor", status=24, GLEANER_OPTIONS="mode=collect")
        self.assertRegex(done.stderr, r"NOT SAFE: \d{4} false verdicts")
        self.assertNotIn("exited with status", done.stderr)

    def test_a_child_is_judged_too(self):
        report = self.audit("bash", "-c", f"'{LIST}' xor; exit 0", status=24)
        guilty = [each["program"] for each in report["processes"] if each["false_verdicts"]]
        self.assertEqual((report["verdict"], guilty), ("unsafe", ["list"]))

    def test_a_killed_program_is_judged_by_what_it_did(self):
        self.assertEqual(self.audit(LIST, "xor", "kill", status=24)["exit_status"], 137)
        self.assertEqual(self.audit(LIST, "plain", "kill", status=-9)["verdict"], "safe")

    def test_exec_hides_no_false_verdict(self):
        before, after = self.audit(LIST, "xor", "exec", status=24)["processes"]
        self.assertEqual((after["pid"], after["false_verdicts"]), (before["pid"], 0))
        self.assertGreater(before["false_verdicts"], 0)

    def test_no_cycle_is_no_verdict(self):
        self.assertIn("no cycle completed", self.gleaner("audit", "true", status=25).stderr)
        self.gleaner("audit", *NO_CYCLES, "--", *LEAKY, status=25)
        self.gleaner("audit", "--", *LEAKY, status=0)

    def test_a_safe_run_keeps_its_exit_status(self):
        report = self.audit("bash", "-c", f"'{LIST}' plain; exit 3", status=3)
        self.assertEqual((report["verdict"], report["exit_status"]), ("safe", 3))

    def test_the_stats_file_is_still_written(self):
        self.gleaner("audit", "--stats=stats.json", "--", LIST, "plain")
        self.assertGreater(json.loads((self.folder / "stats.json").read_text())["cycles"], 0)

    def test_a_program_name_stays_text(self):
        name = self.executable("a\033[2Jb", LIST.read_bytes())
        self.assertIn(r"a\x1b[2Jb", self.gleaner("audit", "--", name, "plain").stderr)


class Waiting(Case):
    def test_signals_reach_the_program(self):
        script = "trap 'exit 9' HUP INT TERM USR1; echo ready; while :; do sleep 0.02; done"
        command = [GLEANER, "audit", *NO_CYCLES, "--", "sh", "-c", script]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        for number in [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]:
            # A shell cannot trap what it inherits as ignored, as it does under nohup.
            with process.started(["env", "--default-signal", *command], **pipes) as audit:
                audit.stdout.readline()
                audit.send_signal(number)
                self.assertIn(b"exited with status 9", audit.communicate(timeout=30)[1])

    def test_ignoring_sigchld_loses_no_status(self):
        done = self.call("env", "--ignore-signal=CHLD", GLEANER, "audit", "false", status=25)
        self.assertIn("exited with status 1", done.stderr)

    def test_a_bad_output_fails_before_the_program_runs(self):
        done = self.gleaner("audit", "-o", "missing/report", "echo", "ran", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("cannot write missing/report", done.stderr)
        self.assertIn("No space", self.gleaner("audit", "-o/dev/full", "true", status=1).stderr)

    def test_nothing_is_left_behind(self):
        self.gleaner("audit", "true", status=25, TMPDIR=str(self.folder))
        self.gleaner("audit", LIST, "plain", "kill", status=-9, TMPDIR=str(self.folder))
        self.assertEqual(os.listdir(self.folder), [])

    @unittest.skipUnless(os.geteuid() == 0, "only root can change its user")
    def test_a_program_that_drops_root_is_counted(self):
        program = self.compile("drop", "#include <unistd.h>\nint main() { return setuid(65534); }")
        done = self.gleaner("audit", "--format=json", program, status=25, TMPDIR="/tmp")
        self.assertEqual([each["program"] for each in json.loads(done.stderr)["processes"]],
                         ["drop"])


if __name__ == "__main__":
    unittest.main()

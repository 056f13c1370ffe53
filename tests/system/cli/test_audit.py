"""`gleaner audit`: its verdicts, and how it stands in for the program that it waits for."""

import json
import os
import signal
import subprocess
import unittest

from support import process
from support.compiler import program
from support.harness import Test, needs_root
from support.paths import GLEANER

LIST = program("list.c")
LEAKY = ["bash", "-c", 'for i in {1..20000}; do eval "if a; then ("; done 2>&-; sleep 0.3; :']
NO_CYCLES = ["--growth=off", "--period=off"]
# Each address is kept less a bias, and so points into an earlier block, which keeps most of them.
BIASED = """
#include <stdint.h>
#include <stdlib.h>
int gleaner_collect(void) __attribute__((weak));
enum { TABLES = 64, SIZE = 1600, BIAS = 15200 };
static volatile uintptr_t tables[TABLES];
int main(void) {
    int sum = 0;
    for (int i = 0; i < TABLES; i++)
        tables[i] = (uintptr_t)calloc(1, SIZE) - BIAS;
    for (int i = 0; i < 4; i++)
        sum += gleaner_collect();
    for (int i = 0; i < TABLES; i++)
        sum += ((char *)tables[i])[BIAS];
    return sum;
}
"""
# One cycle, and then some that a thread does not stop for: a vfork child holds it up.
STUCK = """
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
int gleaner_collect(void) __attribute__((weak));
static int asked[2], told[2];
static void *stick(void *byte) {
    if (vfork() == 0)
        _exit(write(told[1], byte, 1) + read(asked[0], byte, 1));
    return NULL;
}
int main(void) {
    char byte = 0;
    pthread_t thread;
    if (gleaner_collect() || pipe(asked) || pipe(told) || pthread_create(&thread, 0, stick, &byte))
        return 1;
    read(told[0], &byte, 1);
    gleaner_collect();
    gleaner_collect();
    write(asked[1], &byte, 1);
    return pthread_join(thread, NULL);
}
"""


class Verdicts(Test):
    def audit(self, *command, status, flags=()):
        done = self.gleaner("audit", "--format=json", "-o-", *flags, "--", *command, status=status)
        return json.loads(done.stdout)

    def test_a_plain_list_is_safe(self):
        report = self.audit(LIST, "plain", status=0)
        self.assertEqual((report["version"], report["verdict"]), (1, "safe"))
        self.assertEqual(report["false_verdicts"], 0)
        self.assertGreater(report["cycles"], 0)
        self.assertEqual((report["doubt"], report["in_use"]), (None, []))

    def test_the_text_gives_the_evidence_and_its_limits(self):
        done = self.gleaner("audit", "--", LIST, "plain")
        self.assertRegex(done.stderr, r"safe for this run: no false verdict in [1-9]\d* cycle")
        self.assertIn("inputs that this run did not exercise", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_an_xor_linked_list_is_not_safe(self):
        done = self.gleaner("audit", "--", LIST, "xor", status=24,
                            settings={"GLEANER_OPTIONS": "mode=collect"})
        self.assertRegex(done.stderr, r"NOT SAFE: \d{4} false verdicts")
        self.assertRegex(done.stderr, r"list \(pid \d+\) used [\d,]+ bytes .*\n    #0  build ")
        self.assertIn("The default, mode=park, is safe", done.stderr)
        self.assertNotIn("exited with status", done.stderr)

    def test_blocks_that_are_only_read_are_found_and_named(self):
        report = self.audit(LIST, "xor", "keep", status=24)
        [used] = report["in_use"]
        self.assertEqual((used["program"], used["stack"][0]["function"]), ("list", "build"))
        self.assertEqual(used["used_bytes"], 64 * used["used_blocks"])

    def test_a_few_hidden_blocks_among_reachable_ones_are_watched(self):
        self.audit(self.compile("biased", BIASED), status=24)

    def test_reads_that_cannot_be_watched_are_no_verdict(self):
        done = self.gleaner("audit", "--store=/dev/null", LIST, "xor", "keep", status=25)
        self.assertRegex(done.stderr, r"(?s)reads could not be watched.*not watched because: \w")
        self.audit(LIST, "xor", flags=["--store=/dev/null"], status=24)

    def test_mostly_abandoned_cycles_are_no_verdict(self):
        """The cycles of another process do not make up for them."""
        script = f"'{LIST}' plain; '{self.compile('stuck', STUCK, '-w')}'"
        report = self.audit("sh", "-c", script, status=25)
        self.assertEqual((report["verdict"], report["doubt"]), ("unknown", "abandoned"))

    def test_a_child_is_judged_too(self):
        report = self.audit("bash", "-c", f"'{LIST}' xor; exit 0", status=24)
        guilty = [each["program"] for each in report["processes"] if each["false_verdicts"]]
        self.assertEqual((report["verdict"], guilty), ("unsafe", ["list"]))

    def test_a_killed_program_is_judged_by_what_it_did(self):
        text = self.gleaner("audit", LIST, "xor", "kill", status=24).stderr
        self.assertRegex(text, r"(?s)gave no stacks.*: 1\..*ended by signal 9")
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

    def test_the_stats_and_dump_files_are_still_written(self):
        self.gleaner("audit", "--stats=stats.json", "--dump=dump", "--", LIST, "plain")
        self.assertIn("make_garbage", self.gleaner("report", "dump").stdout)
        self.assertGreater(json.loads((self.folder / "stats.json").read_text())["cycles"], 0)

    def test_a_program_name_stays_text(self):
        name = self.executable("a\033[2Jb", LIST.read_bytes())
        self.assertIn(r"a\x1b[2Jb", self.gleaner("audit", "--", name, "plain").stderr)


class Waiting(Test):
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
        done = self.call(["env", "--ignore-signal=CHLD", GLEANER, "audit", "false"], status=25)
        self.assertIn("exited with status 1", done.stderr)

    def test_a_bad_output_fails_before_the_program_runs(self):
        done = self.gleaner("audit", "-o", "missing/report", "echo", "ran", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("cannot write missing/report", done.stderr)
        self.assertIn("No space", self.gleaner("audit", "-o/dev/full", "true", status=1).stderr)

    def test_nothing_is_left_behind(self):
        settings = {"TMPDIR": str(self.folder)}
        self.gleaner("audit", "true", status=25, settings=settings)
        self.gleaner("audit", LIST, "plain", "kill", status=-9, settings=settings)
        self.assertEqual(os.listdir(self.folder), [])

    @needs_root
    def test_a_program_that_drops_root_is_counted(self):
        binary = self.compile("drop", "#include <unistd.h>\nint main() { return setuid(65534); }")
        done = self.gleaner("audit", "--format=json", binary, status=25,
                            settings={"TMPDIR": "/tmp"})
        self.assertEqual([each["program"] for each in json.loads(done.stderr)["processes"]],
                         ["drop"])


if __name__ == "__main__":
    unittest.main()

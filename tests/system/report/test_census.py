"""No process goes unchecked without a word, and none that was asked about without a failure."""

import json
import signal
import unittest
from xml.etree import ElementTree

from reports import PRODUCTION, ReportTest
from support.compiler import program
from support.paths import GLEANER

OWN_MALLOC = """#include <string.h>
static _Alignas(16) char pool[1 << 24]; static size_t used;
void *malloc(size_t n) { used += (n + 15) & ~15ul; return pool + sizeof pool - used; }
void *calloc(size_t a, size_t b) { return malloc(a * b); }
void *realloc(void *p, size_t n) { return p ? memmove(malloc(n), p, n) : malloc(n); }
void free(void *p) {}
int main(void) { return !malloc(100); }"""


class CensusTest(ReportTest):
    def setUp(self):
        self.family = program("family.c")

    def reasons(self, *command, flags=(), status):
        done = self.gleaner("leaks", "--format=json", "-o", "-", *flags, "--", *command,
                            status=status)
        rows = json.loads(done.stdout.splitlines()[0])["processes"]
        reasons = [row["reason"] for row in rows if not row["checked"]]
        self.assertEqual(done.stderr.count("no report from process"), len(reasons))
        return reasons

    def test_a_child_that_crashed(self):
        for number in signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL:
            [reason] = self.reasons(self.family, "child_dies", int(number), status=1)
            self.assertIn(f"signal {number} ", reason)
        done = self.gleaner("leaks", "--allow-unchecked", "--", self.family, "child_dies", 9)
        self.assertRegex(done.stderr, r"leaked no blocks; 1 process was not checked\n"
                                      r"Not checked: process \d+ \(family\): .* signal 9 ")
        self.assertNotIn("no leaks", done.stderr)

    def test_a_raw_exit(self):
        for command in "leaks", "stats":
            done = self.gleaner(command, "--", self.family, "leaves_raw", status=1)
            self.assertIn("raw exit_group", done.stderr)
        for scene, unfinished in ("leaves_raw", True), ("fails_to_run", False):
            self.gleaner("run", "--stats=stats", "--", self.family, scene)
            self.assertEqual("raw exit_group" in self.render(self.folder / "stats"), unfinished)

    def test_a_stream_gets_only_the_final_figures(self):
        done = self.gleaner("run", "--stats=/dev/stdout", "--", "true")
        self.assertEqual(done.stdout.count('"unfinished"'), 1)

    def test_a_daemon_is_waited_for_or_named(self):
        done = self.gleaner("leaks", "--tree", "--wait=60", "--", self.family, "detaches", 200,
                            status=23)
        self.assertIn("detaches", done.stderr)
        [reason] = self.reasons(self.family, "detaches", 5000, flags=["--wait=300ms"], status=1)
        self.assertIn("still running", reason)

    def test_programs_that_do_not_load_the_library(self):
        static = self.compile("static", "int main(void) { return 0; }", "-static")
        for cause, command in {
            "statically linked": [static],
            "environment was cleared": ["env", "-i", "/bin/true"],
        }.items():
            for starter in [self.family, "spawns"], ["sh", "-c", '"$@"; :', "sh"]:
                with self.subTest(cause, starter=starter):
                    [reason] = self.reasons(*starter, *command, status=0)
                    self.assertIn(cause, reason)
                    self.reasons(*starter, *command, flags=["--tree"], status=1)
        self.reasons(self.family, "spawns", static, flags=["--tree", "--except=stat*"], status=0)
        self.assertIn("environment was cleared",
                      self.gleaner("leaks", "--", "env", "-i", "/bin/true", status=1).stderr)

    def test_nothing_is_made_up(self):
        for command in (["fails_to_run"], ["spawns", "true"],
                        ["spawns", "sh", "-c", "true | cat; (exec env true); no_such 2>&-; :"]):
            self.assertEqual(self.reasons(self.family, *command, flags=["--tree"], status=0), [])

    def test_whether_an_exec_failed(self):
        flags = ["--tree", "--only=family"]
        self.assertEqual(self.reasons(self.family, "goes_on_after_exec", 0, flags=flags, status=23),
                         [])
        [reason] = self.reasons(self.family, "goes_on_after_exec", 6, status=1)
        self.assertIn("signal 6", reason)
        self.compile("gone", "int main(void) { return 0; }", "-static")
        self.reasons("sh", "-c", "./gone; rm gone; :", flags=["--tree", "--only=gone"], status=1)

    def test_the_census_and_the_ledgers_harm_no_program(self):
        done = self.gleaner("leaks", "--", "sh", "-c", "(ulimit -f 0; /bin/true; exit) || exit 9",
                            status=1)  # which leaves no room for reports
        self.assertNotIn("File size limit", done.stderr)
        self.gleaner("run", "--stacks=sampled", "--", self.family, "thread_is_confined")
        self.gleaner("run", "--save=.", "--", "sh", "-c", 'ulimit -v 1000000; exec "$0" "$@"',
                     self.family, "maps_much", 930)

    def test_saved_reports_do_not_lose_processes(self):
        self.gleaner("leaks", "--format=json", "-o", "first", "--", self.family, "children_drop",
                     status=23)
        self.assertIn("5 processes were not checked", self.render(self.folder / "first", "--tree"))
        self.gleaner("diff", "first", "first", status=1)
        self.gleaner("diff", "--allow-unchecked", "first", "first")
        self.assertNotIn("not checked", self.render(self.folder))
        self.save("{", "cut")
        self.assertRegex(self.render(self.folder), "Not checked: .*cut: not a JSON report")

    def test_a_program_with_its_own_allocator(self):
        own = self.compile("own", OWN_MALLOC, "-fno-builtin")
        done = self.gleaner("leaks", "--", own, status=1)
        self.assertIn("its own allocator", done.stderr)
        self.assertNotIn("no leaks", done.stderr)

    def test_a_runtime_with_arenas_gets_a_hint(self):
        def warnings(**settings):
            done = self.gleaner("heap", "--format=json", "-o", "-", "--", "/usr/bin/python3",
                                "-Sc", "", settings=settings)
            return "".join(json.loads(done.stdout)["warnings"])

        self.assertIn("PYTHONMALLOC=malloc", warnings())
        self.assertNotIn("PYTHONMALLOC", warnings(PYTHONMALLOC="malloc"))

    def test_a_master_does_not_speak_for_its_workers(self):
        master = self.start([GLEANER, "run", *PRODUCTION, "--", self.family, "has_workers", 2])
        done = self.gleaner("leaks", master.pid, status=1)
        self.assertIn("2 processes were not checked", done.stdout)
        self.assertIn("--tree", done.stdout)
        suite = ElementTree.fromstring(
            self.gleaner("leaks", "--format=junit", master.pid, status=1).stdout)[0]
        self.assertEqual((suite.get("tests"), len(suite.findall("testcase/skipped"))), ("3", 3))
        self.assertEqual(len(self.look("leaks", master, "--tree")["leaks"][0]["shares"]), 2)


if __name__ == "__main__":
    unittest.main()

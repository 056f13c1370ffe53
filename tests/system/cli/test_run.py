"""`gleaner run`: flags, the environment that it builds, and the binaries that it refuses."""

import json
import random
import shutil
import signal
import unittest

from support import collector
from support.harness import Test
from support.paths import GLEANER, LIBRARY

EMPTY_MAIN = "int main(void) { return 0; }"


class Launching(Test):
    def variable(self, name, *flags, settings={}):
        return self.gleaner("run", *flags, "--", "printenv", name, settings=settings).stdout.strip()

    def test_the_library_is_loaded(self):
        done = self.gleaner("run", "--", "cat", "/proc/self/maps")
        self.assertIn(str(LIBRARY), done.stdout)
        self.assertEqual(done.stderr, "")

    def test_pid_input_and_arguments_are_kept(self):
        script = """echo $$; exec "$0" run sh -c 'echo $$; cat; echo "$@"' sh --help -- '' x"""
        done = self.call(["sh", "-c", script, GLEANER], stdin="input\n")
        before, after, *rest = done.stdout.splitlines()
        self.assertEqual(before, after)
        self.assertEqual(rest, ["input", "--help --  x"])

    def test_status_and_signal_are_passed_on(self):
        self.gleaner("run", "--", "sh", "-c", "exit 7", status=7)
        self.gleaner("run", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)

    def test_other_preloads_are_kept_behind_one_gleaner(self):
        preload = self.variable("LD_PRELOAD",
                                settings={"LD_PRELOAD": f"libm.so.6 {LIBRARY}:libz.so.1"})
        self.assertEqual(preload, f"{LIBRARY}:libm.so.6:libz.so.1")

    def test_flags_come_after_the_environment(self):
        options = self.variable("GLEANER_OPTIONS", "--growth", "7", "--verify", "--min-heap=1.5g",
                                settings={"GLEANER_OPTIONS": "growth=5"})
        self.assertEqual(options, "control=1:growth=5:growth=7:verify=1:min-heap=1.5g")

    def test_files_belong_to_the_started_process_wherever_children_go(self):
        self.gleaner("run", "--stats=a:b.json", "--", "bash", "-c", "cd /; /bin/true; exit",
                     settings={"GLEANER_ROOT_PID": "1"})
        own, child = sorted(self.folder.iterdir())
        self.assertEqual(own.name, "a:b.json")
        self.assertEqual(json.loads(own.read_text())["program"], "bash")
        self.assertEqual(child.name, f"a:b.json.{json.loads(child.read_text())['pid']}")

    def test_the_store_is_a_plain_name_that_children_share_and_that_may_be_missing(self):
        self.folder /= "100%p"
        self.folder.mkdir()
        options = self.variable("GLEANER_OPTIONS", "--store=absent/50%")
        self.assertEqual(options.split(":")[-1], f"store={self.folder}/absent/50%")

    def test_a_file_that_the_command_reads_itself_is_refused(self):
        for command, flag in ("leaks", "--dump"), ("allocs", "--dump"), ("pauses", "--events"):
            done = self.gleaner(command, f"{flag}=file", "--", "true", status=2)
            self.assertIn(flag, done.stderr)

    def test_scripts_run(self):
        for line in ["#!/bin/sh", "#! /usr/bin/env sh", "#!/usr/bin/env -S A=1 sh -e", ""]:
            script = self.executable("script", f"{line}\necho ran\n")
            self.assertEqual(self.gleaner("run", script).stdout, "ran\n")

    def test_a_missing_library_is_an_error(self):
        alone = shutil.copy(GLEANER, self.folder)
        done = self.call([alone, "run", "true"], status=1)
        self.assertIn("cannot find libgleaner.so", done.stderr)


class BadUsage(Test):
    def test_each_fault_is_named_and_nothing_runs(self):
        for arguments, message in [
            (["run", "--mode=fast"], "for mode: expected park, collect, report or audit"),
            (["run", "--min_heap=lots"], "for min_heap: expected a size"),
            (["run", "--growth=5:mode=report"], "for growth"),
            (["run", "--growth"], "--growth needs a value"),
            (["run", "--colour=1"], "unknown option 'colour'"),
            (["run", "--trace:verify"], "unknown flag"),
            (["run", "-x"], "unknown flag '-x'"),
            (["run", "--stats=missing/s.json"], "missing: No such file"),
            (["run", "12"], "unexpected '12'"),
            (["audit", "--format=tex"], "expected text|json"),
            (["audit", "--mode=collect"], "mode=audit"),
            (["frobnicate"], "unknown command 'frobnicate'"),
        ]:
            with self.subTest(arguments):
                done = self.gleaner(*arguments, "--", "echo", "ran", status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_fault_in_the_environment_says_so(self):
        done = self.gleaner("run", "true", status=2, settings={"GLEANER_OPTIONS": "barrier=fence"})
        self.assertIn("GLEANER_OPTIONS: bad value 'fence' for barrier", done.stderr)

    def test_the_bare_library_warns_once_and_runs_the_program(self):
        done = self.call(["echo", "ran"], collector.preload(LIBRARY, "mode=x:free=y"))
        self.assertEqual(done.stdout, "ran\n")
        self.assertRegex(done.stderr, r"\Agleaner: .*for mode: expected park.*\n\Z")

    def test_a_command_is_required(self):
        self.assertIn("no command", self.gleaner("run", "--", status=2).stderr)
        self.assertIn("Usage:", self.gleaner(status=2).stderr)


class Refusals(Test):
    def assert_refused(self, program, reason, status=2, settings={}):
        done = self.gleaner("run", "--", program, status=status, settings=settings)
        self.assertIn(reason, done.stderr)

    def test_static(self):
        for flag in ["-static", "-static-pie"]:
            self.assert_refused(self.compile("static", EMPTY_MAIN, flag), "statically linked")
        for line in [f"#!{self.folder}/static", "#!/usr/bin/env static"]:
            self.assert_refused(self.executable("script", line + "\n"),
                                f"interpreter {self.folder}/static is statically",
                                settings={"PATH": str(self.folder)})

    def test_32_bit(self):
        program = self.compile("narrow", "void _start(void) {}", "-m32", "-nostdlib")
        self.assert_refused(program, "32-bit")

    def test_another_processor(self):
        image = bytearray(self.compile("native", EMPTY_MAIN).read_bytes())
        image[18] = 183  # e_machine: EM_AARCH64
        self.assert_refused(self.executable("foreign", image), "another processor")

    def test_musl(self):
        program = self.compile("musl", EMPTY_MAIN, "-Wl,-I/lib/ld-musl-x86_64.so.1")
        self.assert_refused(program, "needs glibc")

    def test_set_id(self):
        program = self.compile("privileged", EMPTY_MAIN)
        for mode, reason in [(0o4750, "setuid"), (0o2750, "setgid")]:
            program.chmod(mode)
            self.assert_refused(program, reason)

    def test_what_cannot_be_executed(self):
        self.assert_refused("no-such-program", "command not found", 127)
        self.assert_refused(self.folder, "Is a directory", 126)
        self.assert_refused(self.executable("dos", "#!/bin/sh\r\n"), "carriage return", 127)
        self.assert_refused(self.executable("loop", "#!./loop\n"), "Too many levels", 126)
        self.executable("plain", "").chmod(0o644)
        self.assert_refused("plain", "Permission denied", 126, settings={"PATH": str(self.folder)})

    def test_damaged_files_get_a_reason(self):
        image = self.compile("static", "void _start(void) {}", "-static", "-nostdlib").read_bytes()
        choices = random.Random(1)
        for size in [4, 20, 63, 64, 100, *choices.sample(range(len(image)), 20)]:
            with self.subTest(size):
                self.assert_refused(self.executable("cut", image[:size]), "cannot run")


if __name__ == "__main__":
    unittest.main()

"""A real crash stays a crash: the same signal, a usable core, and a stop in the debugger."""

import signal
import unittest
from pathlib import Path

from support import process
from support.collector import BARRIERS, preload
from support.compiler import program
from support.harness import Test
from support.paths import LIBRARY

SIGNALS = {
    "null": signal.SIGSEGV,
    "null-with-sigsegv-blocked": signal.SIGSEGV,
    "null-with-sigsegv-ignored": signal.SIGSEGV,
    "read-only-block": signal.SIGSEGV,
    "run-heap": signal.SIGSEGV,
    "stack-overflow": signal.SIGSEGV,
    "sent-sigsegv": signal.SIGSEGV,
    "sent-sigsys": signal.SIGSYS,
    "truncated-file": signal.SIGBUS,
    "abort": signal.SIGABRT,
}
GDB = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off"]
AT_THE_FAULT = r"#0 .*crash_here .*\n#1 .* main "


class Crashes(Test):
    def setUp(self):
        self.crash = program("crash.c")

    def test_dies_of_the_same_signal(self):
        for barrier in BARRIERS:
            for way, number in SIGNALS.items():
                with self.subTest(way, barrier=barrier):
                    self.call([self.crash, way], preload(LIBRARY, f"barrier={barrier}"), -number)

    def test_core_shows_the_faulting_line(self):
        if Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/", "@")):
            self.skipTest("this system collects cores elsewhere")
        folder = self.scratch()
        command = process.with_settings(preload(LIBRARY, "barrier=mprotect"), [self.crash, "null"])
        run = process.run(["prlimit", "--core=unlimited", *command], cwd=folder)
        if "prlimit" in run.stderr:
            self.skipTest("cores are forbidden here")
        (core,) = folder.iterdir()
        shown = self.call([*GDB, "-ex", "backtrace", self.crash, core])
        self.assertRegex(shown.stdout, AT_THE_FAULT)

    def debug(self, barrier, passed_signals, *then):
        settings = preload(LIBRARY, f"barrier={barrier}")
        script = [f"set environment {key} {value}" for key, value in settings.items()]
        script += ["set startup-with-shell off", f"handle {passed_signals} nostop noprint pass"]
        steps = [word for step in [*script, "run", *then] for word in ("-ex", step)]
        return self.call([*GDB, *steps, "--args", self.crash, "null"]).stdout

    def test_gdb_stops_at_the_fault(self):
        for barrier in "uffd", "none":
            with self.subTest(barrier):
                self.require_barrier(barrier)
                self.assertRegex(self.debug(barrier, "SIG33", "backtrace"), AT_THE_FAULT)

    def test_gdb_that_passes_the_barriers_faults_sees_the_death(self):
        shown = self.debug("mprotect", "SIG33 SIGSEGV SIGSYS")
        self.assertIn("terminated with signal SIGSEGV", shown)


if __name__ == "__main__":
    unittest.main()

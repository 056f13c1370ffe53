"""A tracer that detaches drops the signal that it holds, so no traced call may depend on one."""

import time
import unittest

from cases import case
from support import process
from support.compiler import program
from support.harness import Test


class Tracing(Test):
    def test_traced_calls_are_not_dispatched(self):
        self.require_barrier("mprotect")
        log = self.scratch() / "signals"
        settings = self.recorded("mode=collect:barrier=mprotect").settings
        strace = ["strace", "-f", "-e", "trace=none", "-o", log]
        strace += [f"--env={name}={value}" for name, value in settings.items()]
        self.call([*strace, case("read_into_heap.c")])
        self.assertIn("SIGRT_1", log.read_text(), "no thread was stopped")
        self.assertEqual(log.read_text().count("SYS_USER_DISPATCH"), 0)

    def test_strace_comes_and_goes(self):
        self.require_barrier("mprotect")
        log = self.folder / "calls"
        recording = self.recorded("mode=collect:barrier=mprotect")
        child = self.start(process.with_settings(recording.settings, [program("copier.c")]))
        for _ in range(25):
            time.sleep(0.03)  # for the barrier to come up again
            process.run(["timeout", "0.15", "strace", "-qq", "-fA", "-o", log, "-p", child.pid])
        child.stdin.close()
        self.assertEqual(child.wait(60), 0)
        self.assertIn("write(", log.read_text(), "strace never attached")
        self.assertGreater(recording.cycles_by_barrier()["mprotect"], 0)


if __name__ == "__main__":
    unittest.main()

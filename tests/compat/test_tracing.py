"""A tracer that detaches drops the signal that it holds, so no traced call may depend on one."""

import unittest

from cases import case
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


if __name__ == "__main__":
    unittest.main()

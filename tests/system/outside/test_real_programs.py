"""The real leaks of tests/support/programs/leaks, caught while the programs still run."""

import subprocess
import unittest

import inspecting
from inspecting import is_asleep, wait_until
from support import process

TURNS = 3000


class RealPrograms(inspecting.Test):
    def assert_leaks(self, child, blocks):
        """Within a hundredth, live and from a core."""
        wait_until(lambda: is_asleep(child.pid))
        live = self.report("leaks", child.pid)["leaked_blocks"]
        from_core = self.report("leaks", "--core", self.kernel_core(child))["leaked_blocks"]
        print(f"{live} and {from_core} of {blocks}", end=" ", flush=True)
        self.assertAlmostEqual(live, blocks, delta=blocks / 100)
        self.assertAlmostEqual(from_core, blocks, delta=blocks / 100)

    def require(self, program, version):
        if version not in process.output([program, "--version"]):
            self.skipTest(f"the leak is that of {version}")

    def bash(self, statement):
        self.require("bash", "version 5.2.15")
        loop = f"for((i=0;i<{TURNS};i++)); do {statement}; done 2>/dev/null"
        return self.dumpable("bash", "-c", f"{loop}; echo ready; read")

    def test_jq(self):
        self.require("jq", "jq-1.6")
        script = 'ulimit -c "$(ulimit -Hc)" && exec jq --unbuffered "$0"'
        command = ["sh", "-c", script, '.path|ltrimstr("/api")']
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        child = self.enterContext(process.started(command, cwd=self.folder, **pipes))
        child.stdin.write(b"".join(b'{"id":%d}\n' % i for i in range(TURNS)))
        for _ in range(TURNS):
            child.stdout.readline()
        self.assert_leaks(child, 2 * TURNS)

    def test_bash_eval(self):
        self.assert_leaks(self.bash('eval "if a b c; then ("'), 11 * TURNS - 2)

    def test_bash_read(self):
        self.assert_leaks(self.bash("x=$(</proc/loadavg)"), TURNS)

    def test_ld_as_it_exits(self):
        self.require("ld", "2.40")
        stop = ["gdb", "-q", "-batch", "-ex=catch syscall exit_group", "-ex=run", "-ex=gcore core"]
        self.call([*stop, "--args", "ld", "-r", "-o", "x.o", "/usr/lib/x86_64-linux-gnu/crt1.o"])
        found = self.report("leaks", "--core", self.folder / "core")["leaked_blocks"]
        print(f"{found} of 292", end=" ", flush=True)
        self.assertAlmostEqual(found, 292, delta=2.92)

    def test_a_loop_without_a_leak(self):
        self.assert_leaks(self.bash('x="$x$i"; y=${x%1*}; a[i%50]=$i'), 0)


if __name__ == "__main__":
    unittest.main()

"""The inspected process goes on as if nothing had happened, whatever happens to gleaner."""

import contextlib
import itertools
import os
import random
import select
import signal
import subprocess
import time
import unittest
from pathlib import Path

import inspecting
from inspecting import FORKED_MIB, children_of, wait_until
from support import process
from support.paths import GLEANER


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Short(inspecting.Test):
    rounds, stride = 8, 5

    def wake(self, sleepers):
        sleepers.stdin.close()
        self.assertEqual(sleepers.wait(30), 0)

    def test_sleeping_calls_notice_nothing(self):
        for ballast_mib in 0, FORKED_MIB:
            sleepers = self.settled(self.program("sleepers.c"), ballast_mib)
            for _ in range(3):
                self.assertEqual(self.report("leaks", sleepers.pid)["warnings"], [])
            self.wake(sleepers)

    def test_a_filter_that_kills_for_fork_is_respected(self):
        sleepers = self.settled(self.program("sleepers.c"), FORKED_MIB, "filtered")
        self.assertRegex(*self.report("heap", sleepers.pid)["warnings"], "copied.*seccomp filter")
        self.wake(sleepers)

    def test_a_stopped_process_stays_stopped(self):
        child = self.settled(self.program("heaps.c"), "large")
        os.kill(child.pid, signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        self.assertRegex(*self.report("leaks", child.pid)["warnings"], "since it is stopped")
        wait_until(lambda: state_of(child.pid) == "T")
        os.kill(child.pid, signal.SIGCONT)
        self.wake(child)

    def kill_inspection(self, pid, delay_s):
        """Returns once the worker has ended as well."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with process.started([GLEANER, "leaks", pid], **quiet) as command:
            workers = []
            while not workers and not process.has_exited(command, 0):
                with contextlib.suppress(ProcessLookupError):
                    workers = [os.pidfd_open(worker) for worker in children_of(command.pid)]
            time.sleep(delay_s)
            os.killpg(command.pid, signal.SIGKILL)
        for worker in workers:
            self.assertTrue(select.select([worker], [], [], 30)[0])
            os.close(worker)

    def delays(self, count):
        """From the worker's start, mostly into the stop, and some as late as its end."""
        chance = random.Random(16)
        return [0.0005 * 200 ** chance.random() for _ in range(count)]

    def test_no_request_fails_although_half_the_inspections_are_killed(self):
        server, connect = self.serve(FORKED_MIB)
        with self.load(connect, b"w") as replies:
            for delay_s in self.delays(self.rounds // 2):
                self.assertEqual(self.report("leaks", server.pid)["leaks"], [])
                self.kill_inspection(server.pid, delay_s)
        self.assertEqual(connect().figures(), (0, 0))
        self.assertEqual((children_of(server.pid), is_traced(server.pid)), ([], False))
        print(f"{self.rounds} inspections, {len(replies)} requests", end=" ", flush=True)

    def test_sleepers_signals_and_new_threads_survive_a_killed_command(self):
        sleepers = self.start([self.program("sleepers.c"), FORKED_MIB, "restless"])
        for delay_s in self.delays(self.rounds // 2):
            self.assertEqual(self.report("leaks", sleepers.pid)["leaks"], [])
            self.kill_inspection(sleepers.pid, delay_s)
        self.wake(sleepers)

    def kill_worker_at_each_request(self, pid):
        for number in itertools.count(1, self.stride):
            inject = f"-einject=ptrace:signal=KILL:when={number}"
            strace = ["strace", "-fqq", "-o/dev/null", "-etrace=ptrace", inject]
            run = process.run([*strace, GLEANER, "leaks", pid])
            if "ended by signal 9" not in run.stderr:
                self.assertIn("has no leaks", run.stdout, run.ending())
                break
        self.assertGreater(number, 20)
        wait_until(lambda: {state_of(child) for child in children_of(pid)} == {"Z"})

    def test_a_thread_finds_its_own_way_back_if_the_worker_is_killed(self):
        for habit in "spins", "polls":
            witness = self.start([self.program("witness.c"), FORKED_MIB, habit])
            self.kill_worker_at_each_request(witness.pid)
            witness.send_signal(signal.SIGUSR1)
            self.assertEqual(witness.wait(30), 0)

    def test_missing_permission_is_explained(self):
        child = self.settled(self.program("heaps.c"))
        denying = ["strace", "-fqq", "-o/dev/null", "-etrace=ptrace", "-einject=ptrace:error=EPERM"]
        message = self.refusal(child.pid, launcher=denying)
        self.assertRegex(message, "permission .* denied.*root, or with CAP_SYS_PTRACE")

    def test_another_tracer_is_named(self):
        child = self.settled(self.program("heaps.c"))
        with process.started(["strace", "-qq", "-o/dev/null", "-p", child.pid]) as tracer:
            wait_until(lambda: is_traced(child.pid))
            self.assertIn(f"traced by process {tracer.pid}", self.refusal(child.pid))


class Long(Short):
    rounds, stride = 100, 1

    def test_no_request_fails_if_the_worker_is_killed(self):
        server, connect = self.serve(FORKED_MIB)
        with self.load(connect, b"w"):
            self.kill_worker_at_each_request(server.pid)


if __name__ == "__main__":
    unittest.main()

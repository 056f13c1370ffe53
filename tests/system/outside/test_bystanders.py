"""Programs that do one delicate thing each while they are inspected."""

import contextlib
import os
import signal
import unittest
from pathlib import Path

import inspecting
from inspecting import blocks_by_name, children_of, is_asleep, wait_until
from support import process
from support.paths import BUILD
from test_safety import state_of

DRIVER = BUILD / "snapshot_driver"


class Bystanders(inspecting.Test):
    def bystander(self, *habit):
        return self.settled(self.program("bystander.c"), *habit)

    def inspected(self, *habit):
        """Twice, since the second stop finds it where the first has left it."""
        child = self.bystander(*habit)
        for _ in range(2):
            self.finish(self.start([DRIVER, child.pid]))
            wait_until(lambda: is_asleep(child.pid), 5)
        return child

    def finish(self, child):
        child.stdin.close()
        self.assertEqual(child.wait(10), 0)

    @contextlib.contextmanager
    def snapshot_of(self, child):
        driver = self.start([DRIVER, child.pid])
        self.assertEqual(len(children_of(child.pid)), 1)
        yield
        self.finish(driver)

    def test_a_rewound_call_is_no_short_transfer(self):
        self.call([DRIVER])

    def test_a_transfer_ends_with_its_connection_as_it_would_alone(self):
        for habit in "sends", "sends shutdown", "receives", "receives complete":
            with self.subTest(habit):
                self.finish(self.inspected(*habit.split()))

    def test_a_transfer_keeps_its_timeout(self):
        child = self.start([self.program("bystander.c"), "receives", "timed"])
        wait_until(lambda: process.has_exited(child, 0) or is_asleep(child.pid))
        process.run([DRIVER, child.pid])  # it may be too late
        self.assertEqual(child.wait(10), 0)

    def test_the_rest_of_a_transfer_goes_to_no_other_file(self):
        self.finish(self.inspected("writes_to_pipe", "replaced"))

    def test_a_transfer_is_finished_where_ppoll_fails(self):
        self.finish(self.inspected("writes_to_pipe", "limited"))

    def test_a_handler_ends_a_transfer(self):
        child = self.inspected("fills_pipe")
        child.send_signal(signal.SIGUSR1)
        self.assertEqual(child.wait(10), 0)

    def test_a_filter_may_forbid_restart_syscall(self):
        self.finish(self.inspected("forbids_restart"))

    def test_an_exec_leaves_no_zombie_and_brings_no_sigchld(self):
        for habit in "handles", "blocks":
            with self.subTest(habit):
                child = self.bystander("execs", habit)
                with self.snapshot_of(child):
                    child.stdin.close()
                    self.assertEqual(child.stdout.readline(), b"ready\n")
                self.assertEqual(children_of(child.pid), [])
                child.send_signal(signal.SIGUSR1)
                self.assertEqual(child.wait(10), 0)

    def test_no_zombie_stays_with_a_stopped_process(self):
        child = self.bystander("locks", "file")
        with self.snapshot_of(child):
            child.send_signal(signal.SIGSTOP)
            os.waitpid(child.pid, os.WUNTRACED)
        self.assertEqual(children_of(child.pid), [])
        wait_until(lambda: state_of(child.pid) == "T", 5)
        child.send_signal(signal.SIGCONT)
        self.finish(child)

    def test_the_child_keeps_no_file_open(self):
        child = self.bystander("locks", "file")
        with self.snapshot_of(child):
            self.finish(child)

    def test_an_aligned_block_that_has_shrunk_hides_nothing(self):
        for alignment in 32, 4096, 1 << 16, 1 << 21:
            with self.subTest(alignment):
                report = self.report("leaks", self.bystander("resizes_aligned", alignment).pid)
                self.assertEqual(blocks_by_name(report).get("block of 2 to 4 MiB"), 4)
                self.assertEqual(report["warnings"], [])

    def test_asynchronous_io_brings_a_warning(self):
        if not Path("/proc/sys/fs/aio-nr").exists():
            self.skipTest("the kernel has no native AIO")
        report = self.report("leaks", self.bystander("has_ring").pid)
        self.assertIn("request in flight", "".join(report["warnings"]))

    def test_private_huge_pages_are_not_forked(self):
        if not Path("/sys/kernel/mm/hugepages").exists():
            self.skipTest("the kernel has no hugetlb pages")
        report = self.report("heap", self.bystander("has_huge_pages").pid)
        self.assertRegex("".join(report["warnings"]), "copied.*hugetlb")


if __name__ == "__main__":
    unittest.main()

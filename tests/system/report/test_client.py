"""The control client against a scripted server, for replies that a real host rarely gives."""

import os
import secrets
import select
import signal
import socket
import struct
import threading
import unittest

import rawstream as raw
from reports import ReportTest
from support import process
from support.paths import GLEANER

LEAKY = raw.stream(raw.process(), raw.leak_totals((8, 1)), raw.leak(0, (8, 1)))
HEALTHY = raw.stream(raw.process(), raw.leak_totals((0, 0)))


def listener_named_for(pid):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0gleaner/{pid}/{secrets.token_hex(8)}")
    listener.listen()
    listener.settimeout(20)
    return listener


class ClientTest(ReportTest):
    def serve(self, *replies):
        """Makes this process answer one client with each reply, and returns its pid."""
        listener = listener_named_for(os.getpid())
        self.requests = []

        def answer():
            with listener:
                while len(self.requests) < len(replies):
                    with listener.accept()[0] as client:
                        if request := client.recv(24):  # `gleaner stats` may be listing
                            self.requests.append(request)
                            client.sendall(replies[len(self.requests) - 1])

        thread = threading.Thread(target=answer)
        thread.start()
        self.addCleanup(thread.join)
        return os.getpid()

    def test_exit_status_follows_the_leaks(self):
        pid = self.serve(LEAKY, LEAKY, HEALTHY)
        self.assertIn("leaked 8 bytes in 1 block", self.gleaner("leaks", pid, status=23).stdout)
        self.gleaner("leaks", "--exitcode=5", pid, status=5)
        self.assertIn("has no leaks", self.gleaner("leaks", "--except=time", pid).stdout)
        self.assertEqual(self.requests[0][:16], raw.MAGIC + struct.pack("<II", 1, 3))

    def test_a_busy_host_is_asked_again(self):
        collected = raw.record(raw.COLLECTED, struct.pack("<6Q", 96, 3, 64, 2, 1000, 2_500_000))
        pid = self.serve(raw.stream(raw.error(raw.BUSY)), raw.stream(raw.process(), collected))
        self.assertRegex(self.gleaner("collect", pid).stdout,
                         r"2\.5 ms\n.* 96 bytes in 3 blocks\n.* 64 bytes in 2 blocks\n")

    def test_refusals_and_garbage(self):
        cases = {
            "permission denied": raw.stream(raw.error(raw.DENIED)),
            "abandoned: \\x1b[2J": raw.stream(raw.error(raw.ABANDONED, b"\x1b[2J")),
            "stacks=sampled": raw.stream(raw.error(raw.NO_STACKS)),
            "not a gleaner report": b"HTTP/1.1 400 Bad Request\r\n",
            "cut short": LEAKY[:-1],
            "there is no heap report": LEAKY,
        }
        pid = self.serve(*cases.values())
        for message in cases:
            self.assert_fails(message, "heap", pid)

    def test_an_impostor_is_told_nothing(self):
        with process.started(["sleep", "60"]) as victim, listener_named_for(victim.pid) as impostor:
            self.assert_fails("is not running under gleaner", "allocs", victim.pid)
            self.assertTrue(select.select([impostor], [], [], 0)[0])
            with impostor.accept()[0] as client:
                self.assertEqual(client.recv(16), b"")

    def test_a_process_that_dies_mid_report(self):
        pid = os.fork()
        if pid == 0:
            try:
                client = listener_named_for(os.getpid()).accept()[0]
                client.sendall(LEAKY[:40])
            finally:
                os._exit(0)
        self.addCleanup(os.waitpid, pid, 0)
        self.assert_fails("exited before its report was complete", "leaks", pid)

    def test_a_stopped_process(self):
        child = self.start([GLEANER, "run", "--", "sh", "-c", "echo ready; read line"])
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        self.assert_fails("is stopped", "heap", child.pid)

    def test_usage(self):
        self.assert_fails("no such process", "leaks", 2**31 - 1)
        for message, arguments in {
            "not a process id": ["heap", "12x"],
            "expected one process id": ["collect"],
            "or -- and a command": ["leaks"],
            "cannot be changed": ["leaks", "--stacks=all", os.getpid()],
            "expected 0 to 255": ["leaks", "--exitcode=256", "--", "true"],
            "name a file with -o": ["allocs", "--format=pprof", "--", "true"],
        }.items():
            self.assert_fails(message, *arguments, status=2)


if __name__ == "__main__":
    unittest.main()

"""Reports on processes that keep running, and the socket that they come through."""

import contextlib
import random
import re
import shutil
import socket
import struct
import threading
import unittest
from pathlib import Path

import rawstream as raw
from reports import PRODUCTION, ReportTest, by_size, functions, line_of, lines_in
from support import process
from support.compiler import program, source_of
from support.harness import needs_root
from support.paths import GLEANER, LIBRARY

DAEMON = source_of("daemon.c")
HEAP_REQUEST = raw.MAGIC + struct.pack("<II", 1, 4)


def leaked_by(requests):
    return requests // 20 + requests // 10_000 + 2 * (requests // 500)


def from_line(marker, entries):
    line = line_of(DAEMON, marker)
    return [entry for entry in entries if lines_in(DAEMON, entry)[1:2] == [line]]


class LiveTest(ReportTest):
    def connect(self, address):
        client = self.enterContext(socket.socket(socket.AF_UNIX))
        client.connect(address)
        client.settimeout(30)
        return client


class DaemonTest(LiveTest):
    def setUp(self):
        address = str(self.folder / "socket")
        self.daemon = self.start([GLEANER, "run", *PRODUCTION, "--", program("daemon.c"), address])
        self.clients = [self.connect(address) for _ in range(100)][-3:]  # the rest stay idle
        self.requests = 0

    def request(self, count):
        """Sends `count` requests to each worker."""
        for client in self.clients:
            client.sendall(bytes(count))
        for client in self.clients:
            with client.makefile("rb") as replies:
                self.assertEqual(len(replies.read(count)), count)
        self.requests += count * len(self.clients)

    def load(self):
        for _ in range(100):
            self.request(1000)

    @contextlib.contextmanager
    def serving(self):
        """Keeps requests coming, too few to blur the truth by more than half a percent."""
        done = threading.Event()

        def trickle():
            limit = self.requests * 1.005
            while not done.wait(0.001) and self.requests < limit:
                self.request(1)

        thread = threading.Thread(target=trickle)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def test_every_leak_has_its_line_by_the_second_report(self):
        for _ in range(2):
            self.load()
            with self.serving():
                report = self.look("leaks", self.daemon)
            truth = leaked_by(self.requests)
            self.assertIn(report["leaked_blocks"], range(truth - truth // 100, truth + 1))

        def kinds(*markers):
            return sorted(leak["kind"] for marker in markers
                          for leak in from_line(marker, report["leaks"]))

        self.assertEqual(kinds("the frequent leak"), ["direct"])
        self.assertEqual(kinds("the rare leak"), ["direct"])
        # The half that was sampled first is the root, and holds the other.
        self.assertEqual(kinds("one half of the cycle", "the other half"), ["cycle", "indirect"])
        self.assertEqual(from_line("a connection", report["leaks"]), [])

    def test_the_cache_has_its_line_and_its_global(self):
        for _ in range(2):
            self.load()
            with self.serving():
                sites = self.look("heap", self.daemon, "--by=growth")["sites"]
        self.assertEqual(from_line("the cache", sites), sites[:1])
        self.assertEqual(sites[0]["held_by"][0], "g_cache")
        self.assertRegex(sites[0]["held_by"][1], r"48-byte block from main \(daemon.c:\d+\)")
        [connections] = from_line("a connection", sites)
        self.assertIn("epoll", connections["held_by"][0])


class HoldersTest(ReportTest):
    def test_each_kind_of_root_is_named(self):
        child = self.start([GLEANER, "run", "--stacks=all", "--", program("holders.c"), "holds"])
        sites = by_size(self.look("heap", child)["sites"])
        self.assertRegex(sites[2001]["held_by"][0], r"of thread \d+ \(keeper\)")
        self.assertEqual(sites[2002]["held_by"][0], "g_table+720000")
        self.assertRegex(sites[2002]["held_by"][1], "chain of 10 16-byte blocks from hold")
        self.assertRegex(sites[2003]["held_by"][0], "mapping of 4,096 bytes")
        self.assertRegex(sites[2004]["held_by"][0], f"thread-local storage of thread {child.pid}")

    def test_slow_growth_is_named_at_the_second_look(self):
        command = [GLEANER, "run", *PRODUCTION, "--", program("holders.c"), "grows_slowly"]
        child = self.start(command)
        self.look("heap", child)
        child.stdin.write(b"\n")
        self.assertEqual(child.stdout.readline(), b"ready\n")
        site = self.look("heap", child, "--by=growth")["sites"][0]
        self.assertEqual((site["growth_bytes"], site["held_by"][0]), (400, "g_table+8"))
        self.assertIn("grows_slowly", functions(site))


class SocketTest(LiveTest):
    def setUp(self):
        self.host = self.start([GLEANER, "run", *PRODUCTION, "--", program("orders.c")])
        self.look("stats", self.host)
        [name] = re.findall(rf"@(gleaner/{self.host.pid}/\w+)",
                            Path("/proc/net/unix").read_text())[:1]
        self.address = "\0" + name

    def assert_unharmed(self):
        self.host.stdin.write(b"\n")
        self.assertEqual(self.host.stdout.readline(), b"served\n")
        self.assertGreater(self.look("leaks", self.host)["leaked_blocks"], 0)

    def reply_to(self, request):
        with self.connect(self.address) as client, client.makefile("rb") as reply:
            with contextlib.suppress(BrokenPipeError):  # refused before it was all sent
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
            return reply.read()

    def test_bad_requests_are_refused_with_their_cause(self):
        for cause, request in {
            b"incomplete": HEAP_REQUEST[:-1],
            b"not a request": b"GET / HTTP/1.1\r\n" * 100_000,
            b"another version": raw.MAGIC + struct.pack("<II", 2, 1),
            b"unknown command": raw.MAGIC + struct.pack("<II", 1, 999),
        }.items():
            self.assertIn(cause, self.reply_to(request))
        self.assert_unharmed()

    def test_mutated_requests_get_whole_replies(self):
        dice = random.Random(4)
        for _ in range(500):
            request = bytearray(HEAP_REQUEST + dice.randbytes(8))
            for _ in range(dice.randint(1, 3)):
                request[dice.randrange(16)] = dice.choice([dice.randrange(8), dice.randrange(256)])
            reply = self.reply_to(request[:dice.randint(8, 24)])
            self.assertEqual(reply[:8] + reply[-16:-8], raw.MAGIC + raw.stream()[-16:-8], request)
        self.assert_unharmed()

    def test_silent_and_vanishing_clients_hold_nobody_up(self):
        silent = [self.connect(self.address) for _ in range(40)]
        self.connect(self.address).sendall(HEAP_REQUEST)  # and never reads
        with self.connect(self.address) as vanishing:
            vanishing.sendall(HEAP_REQUEST)
        self.assert_unharmed()
        self.assertIn(b"too many clients", silent[0].recv(1000))
        self.assertIn(b"did not arrive in time", silent[-1].recv(1000))

    def test_no_socket_without_the_option(self):
        child = self.start([GLEANER, "run", "--control=0", "--", program("orders.c")])
        self.assert_fails("start it with control=1", "leaks", child.pid)


@needs_root
class AccessTest(ReportTest):
    OWNER, STRANGER = 61001, 61002

    def setUp(self):
        self.folder.chmod(0o755)
        for path in (GLEANER, LIBRARY, program("holders.c")):
            shutil.copy(path, self.folder)

    def gleaner_of(self, user):
        return ["setpriv", f"--reuid={user}", self.folder / "gleaner"]

    def host(self, scene):
        return self.start([*self.gleaner_of(self.OWNER), "run", self.folder / "holders", scene])

    def errors(self, child, *users):
        return [process.run([*self.gleaner_of(user), "collect", child.pid], cwd=self.folder).stderr
                for user in users]

    def test_only_the_owner_and_root(self):
        root, owner, stranger = self.errors(self.host("holds"), 0, self.OWNER, self.STRANGER)
        self.assertEqual((root, owner), ("", ""))
        self.assertIn("permission denied", stranger)

    def test_only_root_once_it_is_not_dumpable(self):
        root, owner = self.errors(self.host("is_not_dumpable"), 0, self.OWNER)
        self.assertEqual(root, "")
        self.assertIn("permission denied", owner)


if __name__ == "__main__":
    unittest.main()

"""Reading glibc's heap from outside: what is counted, and what it is called.

The arguments are classes: System, and others for each other glibc."""

import unittest

import inspecting
from inspecting import FORKED_MIB, blocks_by_name, name_of

LEAKS = {
    "40-byte block": 100,  # after a block that is kept by its last word
    "88-byte block": 100,  # after an array whose end is kept
    "120-byte block": 2,
    "136-byte block": 600,  # that only free chunks point to
    "344-byte block": 2,  # below a stack pointer
    "360-byte block": 1,  # on the stack of a thread that has ended
    "block of 128 to 256 KiB": 2,
    "block of 2 to 4 MiB": 2,
}
ONLY_THE_KERNEL_HOLDS = {"248-byte block": 1, "264-byte block": 1}
PLANTED = {
    "Session (vtable)": 1,
    "72-byte text held by Session": 1,
    "billing::Invoice (make_shared)": 2,
    "40-byte block pointing to on_timer": 1,
}


def without_slack(counts, expected):
    """malloc leaves a remainder of 16 bytes with the block."""
    for name in [name for name in counts if name not in expected and "-byte" in name]:
        size, rest = name.split("-", 1)
        if (usual := f"{int(size) - 16}-{rest}") in expected:
            counts[usual] = counts.get(usual, 0) + counts.pop(name)
    return counts


class Heaps(inspecting.Test):
    glibc: str | None = None

    def heap(self, *habit):
        return self.settled(self.program("heaps.c", self.glibc), *habit)

    def test_exactly_the_leaks_are_found_live_and_in_a_core(self):
        child = self.heap()
        report = self.report("leaks", child.pid)
        self.assertDictEqual(blocks_by_name(report), LEAKS)
        self.assertEqual((report["pid"], report["warnings"]), (child.pid, []))
        report = self.report("leaks", "--core", self.kernel_core(child))
        self.assertDictEqual(blocks_by_name(report), LEAKS | ONLY_THE_KERNEL_HOLDS)
        self.assertIn("only the kernel holds", *report["warnings"])

    def test_an_arena_of_several_heaps_is_read_from_a_fork(self):
        child = self.heap("large")
        report = self.report("leaks", child.pid)
        self.assertDictEqual(blocks_by_name(report), LEAKS)
        self.assertEqual(report["warnings"], [])
        self.assertEqual(blocks_by_name(self.report("heap", child.pid))["520-byte block"], 150000)
        self.assertEqual(inspecting.children_of(child.pid), [])

    def test_the_main_arena_may_have_gaps(self):
        for habit in "sbrk", "scattered":
            with self.subTest(habit):
                leaks = blocks_by_name(self.report("leaks", self.heap(habit).pid))
                self.assertDictEqual(without_slack(leaks, LEAKS), LEAKS)

    def test_damage_gives_a_message_and_no_count(self):
        self.assertRegex(self.refusal(self.heap("overflow").pid), "damaged: .* wrong size at 0x")
        self.assertRegex(self.refusal(self.heap("wrong_link").pid), "damaged: .* wrong link at 0x")


class Server(inspecting.Test):
    glibc: str | None = None

    def assert_planted(self, report, least, most):
        counts = without_slack(blocks_by_name(report), PLANTED)
        for name, each in PLANTED.items():
            self.assertGreaterEqual(counts[name], 0.99 * each * least, (name, counts))
            self.assertLessEqual(counts.pop(name), each * most, name)
        return counts

    def test_planted_classes_are_counted_while_the_server_works(self):
        server, connect = self.serve(FORKED_MIB, self.glibc)
        client = connect()
        client.repeat(b"l", 2000)
        with self.load(connect, b"l"):
            before = client.figures()[0]
            report = self.report("leaks", server.pid)
            others = self.assert_planted(report, before, client.figures()[0] + 3)
        self.assertLessEqual(sum(others.values()), 3, others)  # parts of a leak in the making
        total = client.figures()[0]
        self.assert_planted(self.report("leaks", "--core", self.kernel_core(server)), total, total)


class System(Heaps, Server):
    def test_paths_start_at_named_roots(self):
        child = self.heap()
        sites = self.report("heap", child.pid)["sites"]
        paths = {name_of(site): " -> ".join(site["held_by"]) for site in sites}
        for size, path in {
            24: "^g_last_words",
            152: "^g_biased$",
            168: "^g_tagged$",
            184: r"^g_packed\+3$",
            200: "^g_mapped -> .*block",
            216: "^anonymous mapping",
            248: "^epoll registration",
            264: "^timer",
            312: r"^stack of thread \d+ \(heaps\)",
            328: "^thread-local storage of thread",
        }.items():
            self.assertRegex(paths[f"{size}-byte block"], path)

    def test_an_epoll_server_without_leaks_shows_none(self):
        server, connect = self.serve()
        for _ in range(50):
            connect().repeat(b"w", 20)
        with self.load(connect, b"w"):
            for _ in range(5):
                self.assertEqual(self.report("leaks", server.pid)["leaks"], [])
        heap = self.report("heap", server.pid)
        counts = blocks_by_name(heap)
        self.assertEqual(counts["Connection (vtable)"], 53)
        self.assertEqual(counts["Receipt (vtable)"], 1000)
        self.assertGreater(counts["104-byte text held by Receipt"], 990)

    def test_contents_need_a_flag(self):
        server, connect = self.serve()
        connect().repeat(b"l", 100)
        for flags, shown in ([], False), (["--contents"], True):
            run = self.gleaner("leaks", "--unfold", *flags, server.pid, status=23)
            self.assertEqual('held by Session, like "uuuuuuuu' in run.stdout, shown)
            self.assertEqual("uuuu" in run.stdout, shown)

    def test_suppressions_match_the_names(self):
        server, connect = self.serve()
        connect().repeat(b"l", 100)
        rules = self.save("leak:Session\nleak:on_timer\n")
        report = self.report("leaks", f"--suppressions={rules}", server.pid)
        self.assertEqual(set(blocks_by_name(report)), {"billing::Invoice (make_shared)"})

    def test_a_stripped_static_program_has_its_classes_named(self):
        program = inspecting.compiler.program("server.cc", "-static", "-s", variant="static")
        path = self.folder / "socket"
        server = self.start([program, path, 0])
        client = inspecting.Client(path)
        self.addCleanup(client.close)
        client.repeat(b"l", 1000)
        counts = blocks_by_name(self.report("leaks", server.pid))
        self.assertAlmostEqual(counts["Session (vtable)"], 1000, delta=10)
        self.assertAlmostEqual(sum(counts.values()), 5000, delta=50)

    def test_other_allocators_are_refused_by_name(self):
        self.assertIn("has not allocated yet", self.refusal(self.heap("idle").pid))
        child = self.start(["env", "LD_PRELOAD=libjemalloc.so.2", "bash", "-c", "echo ready; read"])
        self.assertIn("allocates with libjemalloc", self.refusal(child.pid))


class Glibc_2_17(Heaps):
    glibc = "2.17"


class Glibc_2_28(Heaps):
    glibc = "2.28"


class Glibc_trixie(Heaps):
    glibc = "trixie"


class Glibc_sid(Heaps):
    glibc = "sid"


class Server_2_17(Server):
    glibc = "2.17"


class Server_2_28(Server):
    glibc = "2.28"


class Server_trixie(Server):
    glibc = "trixie"


class Server_sid(Server):
    glibc = "sid"


if __name__ == "__main__":
    unittest.main()

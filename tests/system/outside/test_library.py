"""The library names blocks in the same way when it records no stacks."""

import contextlib
import unittest

import inspecting
from inspecting import blocks_by_name, name_of, wait_until
from support.paths import GLEANER


class Library(inspecting.Test):
    def leaky_server(self, *flags):
        path = self.folder / "socket"
        run = [GLEANER, "run", "--mode=report", "--control=1", "--stacks=off", *flags, "--"]
        server = self.start([*run, self.program("server.cc"), path, 0])
        client = self.enterContext(contextlib.closing(inspecting.Client(path)))
        client.repeat(b"l", 500)
        return server, client

    def test_names_are_given_and_last_from_report_to_report(self):
        server, client = self.leaky_server()
        self.report("leaks", server.pid)
        client.repeat(b"l", 500)
        leaks = {name_of(leak): leak for leak in self.report("leaks", server.pid)["leaks"]}
        for name in "Session (vtable)", "80-byte text held by Session":
            self.assertAlmostEqual(leaks[name]["blocks"], 1000, delta=10)
            self.assertAlmostEqual(leaks[name]["previous_blocks"], 500, delta=10)
        self.assertIn("48-byte block pointing to on_timer", leaks)
        live = blocks_by_name(self.report("heap", server.pid))
        self.assertEqual(live["112-byte text held by Receipt"], 1000)

    def test_a_file_with_two_reports_has_the_names_and_no_contents(self):
        folder = self.disk_folder()
        self.leaky_server(f"--save={folder}", "--save-every=1s")

        def saved():
            return [path for path in folder.glob("*.raw") if b"7Session" in path.read_bytes()]

        wait_until(saved)
        self.assertIn("Session (vtable)", self.gleaner("report", saved()[0]).stdout)
        self.assertNotIn(b"uuuu", saved()[0].read_bytes())


if __name__ == "__main__":
    unittest.main()

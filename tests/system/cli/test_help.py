"""Help, the man page, completion and the manual all describe the same command."""

import contextlib
import os
import pty
import re
import subprocess
import unittest

from support.harness import Test
from support.paths import GLEANER, SOURCE


class Help(Test):
    def commands(self):
        return re.findall(r"^  ([a-z]+) +\w", self.gleaner("--help").stdout.split("\n\n")[2], re.M)

    def flags(self, command):
        return re.findall(r"^  (?:-o FILE, )?(--[\w-]+)", self.gleaner(command, "-h").stdout, re.M)

    def complete(self, *words):
        script = """. <("$0" help --format=bash)
                    COMP_WORDS=(gleaner "$@") COMP_CWORD=$#; _gleaner; echo "${COMPREPLY[@]}" """
        return self.call(["bash", "-c", script, GLEANER, *words]).stdout.split()

    def test_version(self):
        self.assertRegex(self.gleaner("--version").stdout, r"\Agleaner \d+\.\d+\.\d+\n\Z")

    def test_every_command_is_listed(self):
        self.assertEqual(set(self.commands()), {"run", "audit", "leaks", "heap", "allocs", "pauses",
                                                "stats", "collect", "report", "diff", "doctor",
                                                "help"})

    def test_the_options_page_has_the_current_table(self):
        table = self.gleaner("help", "--format=markdown").stdout
        self.assertIn(f"\n\n{table}\n", (SOURCE / "docs" / "options.md").read_text())

    def test_the_man_page_completion_and_manual_cover_every_command(self):
        self.gleaner("help", "--format=man", "-o", "gleaner.1")
        settings = {"LC_ALL": "C", "MANWIDTH": "200"}
        page = self.call(["man", "--warnings", "-l", "gleaner.1"], settings)
        self.assertEqual(page.stderr, "")
        manual = (SOURCE / "docs" / "commands.md").read_text()
        for command in self.commands():
            self.assertIn(f"gleaner {command}", page.stdout)
            self.assertIn(f"`gleaner {command}", manual)
            self.assertIn(command, self.complete(""))
            completions = [word.rstrip("=") for word in self.complete(command, "--")]
            self.assertEqual(sorted(completions), sorted(["--help", *self.flags(command)]))
            for flag in self.flags(command):
                self.assertIn(flag, page.stdout)

    def test_values_and_programs_complete(self):
        self.assertEqual(self.complete("run", "--barrier", "=", "m"), ["mprotect"])
        self.assertEqual(self.complete("audit", "--format", "="), ["text", "json"])
        self.assertIn("printenv", self.complete("run", "--", "printen"))

    def test_links_in_the_manual_lead_somewhere(self):
        for page in [SOURCE / "README.md", *(SOURCE / "docs").glob("*.md")]:
            for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")

    def on_terminal(self, **variables):
        ours, theirs = pty.openpty()
        text = b""
        with subprocess.Popen([GLEANER, "--help"], stdout=theirs, env=variables):
            os.close(theirs)
            with contextlib.suppress(OSError):  # EIO is a terminal's end of file.
                while piece := os.read(ours, 4096):
                    text += piece
        os.close(ours)
        return text

    def test_colour_needs_a_terminal_and_consent(self):
        self.assertIn(b"\033[1m", self.on_terminal(TERM="xterm"))
        self.assertNotIn(b"\033", self.on_terminal(TERM="xterm", NO_COLOR="1"))
        self.assertNotIn(b"\033", self.on_terminal(TERM="dumb"))
        self.assertNotIn("\033", self.gleaner("--help", settings={"TERM": "xterm"}).stdout)


if __name__ == "__main__":
    unittest.main()

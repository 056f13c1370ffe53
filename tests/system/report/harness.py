"""What the report tests share."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import compiler, process

HERE = Path(__file__).resolve().parent
FIXTURES = HERE / "fixtures"
BUILD = Path(os.environ.get("GLEANER_BUILD", HERE.parents[2] / "build")).resolve()
GLEANER = BUILD / "gleaner"
PROGRAMS = HERE / "programs"
PRODUCTION = ["--mode=report", "--stacks=sampled", "--growth=off", "--period=off"]
FORMATS = ("text", "json", "pprof", "folded", "html")

# A developer's settings must neither change results nor send a test to the network.
for variable in ("DEBUGINFOD_URLS", "GLEANER_OPTIONS"):
    os.environ.pop(variable, None)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60,
                          **options)


def program(name):
    return compiler.build(PROGRAMS / f"{name}.c", BUILD / "tests" / "system" / "report" / name)


def by_size(entries):
    """For programs whose every site asks for a size of its own."""
    return {entry["bytes"] / entry["blocks"]: entry for entry in entries}


def lines_in(source, entry):
    return [frame["line"] for frame in entry["stack"] if frame["file"] == str(source)]


def functions(entry):
    return [frame["function"] for frame in entry["stack"]]


def line_of(source, marker):
    """The number of the one line that ends with the comment `/* marker */`."""
    lines = source.read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* {marker} */")]
    return number


class ReportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, content, name="saved"):
        if isinstance(content, dict):
            content = json.dumps(content)
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def gleaner(self, *arguments, status=0, **options):
        done = run(GLEANER, *arguments, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def leaks_of(self, *command, flags=()):
        output = self.folder / "leaks.json"
        self.gleaner("leaks", "--format=json", "-o", output, *flags, "--", *command, status=23)
        return json.loads(output.read_text())

    def start(self, *command, **options):
        """Returns once the program has printed its first line."""
        child = self.enterContext(process.started(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options))
        self.assertEqual(child.stdout.readline(), b"ready\n")
        return child

    def look(self, command, child, *flags):
        done = run(GLEANER, command, "--format=json", *flags, child.pid)
        self.assertIn(done.returncode, (0, 23), done.stderr)
        return json.loads(done.stdout)

    def render(self, source, *flags, **options):
        path = source if isinstance(source, Path) else self.save(source)
        return self.gleaner("report", *flags, path, **options).stdout

    def as_json(self, source, *flags, **options):
        return json.loads(self.render(source, "--format=json", *flags, **options))

    def assert_fails(self, message, *arguments, status=1):
        done = self.gleaner(*arguments, status=status)
        self.assertIn(message, done.stderr)
        self.assertEqual(done.stdout, "")

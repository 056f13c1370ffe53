"""What the report tests share."""

import json
from pathlib import Path

from support import process
from support.harness import Test
from support.paths import GLEANER

PRODUCTION = ["--mode=report", "--stacks=sampled", "--growth=off", "--period=off"]
FORMATS = ("text", "json", "pprof", "folded", "html")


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


class ReportTest(Test):
    def leaks_of(self, *command, flags=()):
        output = self.folder / "leaks.json"
        self.gleaner("leaks", "--format=json", "-o", output, *flags, "--", *command, status=23)
        return json.loads(output.read_text())

    def look(self, command, child, *flags):
        done = process.run([GLEANER, command, "--format=json", *flags, child.pid])
        self.assertIn(done.code, (0, 23), done.stderr)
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

"""What the tests of `gleaner pauses` and `gleaner stats` share."""

import contextlib
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import process

BUILD = Path(os.environ["GLEANER_BUILD"])
GLEANER = BUILD / "gleaner"
LITTER = BUILD / "tests" / "system" / "measure" / "measure_litter"
FIXTURES = Path(__file__).parent / "fixtures"

# No slash, so that it can name a file too.
HOSTILE_NAME = '<!--<script><img src=x onerror="alert(1)">\\"} 1\nx{a="\x1b[2J%s é'


def fixture(name):
    return json.loads((FIXTURES / f"{name}-v1.json").read_text())


def parking(document):
    """Returns a stats or pauses fixture with the keys that it would have under mode=park."""
    keys = {"mode": "park", "parked_bytes": 30 << 20, "evicted_bytes": 28 << 20,
            "store_bytes": 29 << 20, "parked_uses": 3, "store_fault": None}
    kinds = document["pauses_by_kind"] | {"park": 1}
    return document | keys | {"pauses_by_kind": kinds}


class Case(unittest.TestCase):
    def setUp(self):
        self.resources = contextlib.ExitStack()
        self.addCleanup(self.resources.close)
        self.folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))

    def gleaner(self, *arguments, code=0, before=()):
        finished = process.run([*before, GLEANER, *arguments], cwd=self.folder, timeout_s=60)
        self.assertEqual(finished.code, code, finished.stderr)
        return finished

    def save(self, document):
        path = self.folder / "saved.json"
        path.write_text(json.dumps(document))
        return path

    def render(self, document, form):
        return self.gleaner("report", f"--format={form}", self.save(document)).stdout.decode()

    def metrics(self, text):
        """Returns the samples of text that promtool accepts, by name and labels."""
        checked = subprocess.run(
            ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
        )
        self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))
        samples = (line.rpartition(" ") for line in text.splitlines() if line[0] != "#")
        return {series: float(value) for series, _, value in samples}

"""What the tests of `gleaner pauses` and `gleaner stats` share."""

import json

from support.compiler import program
from support.harness import Test
from support.paths import FIXTURES

LITTER = program("litter.c")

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


class MeasureTest(Test):
    def render(self, document, form):
        return self.gleaner("report", f"--format={form}", self.save(document)).stdout

    def metrics(self, text):
        """Returns the samples of text that promtool accepts, by name and labels."""
        checked = self.call(["promtool", "check", "metrics"], stdin=text)
        self.assertEqual(checked.stdout + checked.stderr, "")
        samples = (line.rpartition(" ") for line in text.splitlines() if line[0] != "#")
        return {series: float(value) for series, _, value in samples}

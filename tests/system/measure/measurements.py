"""What the tests of `gleaner pauses` and `gleaner stats` share."""

import json
import math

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


def stall(start_us, **parts_us):
    return {"start_us": start_us, "length_us": sum(parts_us.values()), "parts_us": parts_us}


def stalled(document, longest, pause=stall(0, stop=100)):
    """Returns a stats fixture with the keys that tell of its longest stall."""
    return document | {"pause_target_us": 500, "longest_stall": longest, "longest_pause": pause}


def runs_in(process, break_ns):
    """Yields the start of a run of pauses and delays, and its end so far, after each of them."""
    start = end = -math.inf
    for span in sorted(process["pauses"] + process["delays"], key=lambda span: span["start_ns"]):
        if span["start_ns"] > end + break_ns:
            start = span["start_ns"]
        end = max(end, span["start_ns"] + span["total_ns"])
        yield start, end


class MeasureTest(Test):
    def measure(self, *arguments, status=0):
        self.gleaner("pauses", "--format=json", "-o", "out.json", *arguments, status=status)
        return json.loads((self.folder / "out.json").read_text())

    def assert_stall_matches_the_events(self, report):
        longest = report["longest_stall"]
        # Breaks of 100 us never end a stall, and those over 1 ms always do.
        least = max(end - start for process in report["processes"]
                    for start, end in runs_in(process, 100_000))
        self.assertGreaterEqual(longest["length_us"], least / 1000 - 0.5)
        [owner] = [p for p in report["processes"] if p["stats"]["pid"] == longest["pid"]]
        start_us, end_us = longest["start_us"], longest["start_us"] + longest["length_us"]
        self.assertTrue(any(start / 1000 - 1 <= start_us and end_us <= end / 1000 + 1
                            for start, end in runs_in(owner, 1_000_000)), longest)
        self.assertLessEqual(sum(longest["parts_us"].values()), longest["length_us"] + 5)
        self.assertEqual(report["longest_pause"]["length_us"], report["pause_us"]["max"])

    def render(self, document, form):
        return self.gleaner("report", f"--format={form}", self.save(document)).stdout

    def metrics(self, text):
        """Returns the samples of text that promtool accepts, by name and labels."""
        checked = self.call(["promtool", "check", "metrics"], stdin=text)
        self.assertEqual(checked.stdout + checked.stderr, "")
        samples = (line.rpartition(" ") for line in text.splitlines() if line[0] != "#")
        return {series: float(value) for series, _, value in samples}

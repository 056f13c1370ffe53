#!/usr/bin/env python3
"""Sets the stalls that hiccup feels against those that `gleaner pauses` reports, as a table."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from support import process  # noqa: E402
from support.compiler import program, source_of  # noqa: E402
from support.paths import GLEANER  # noqa: E402


class Stall(NamedTuple):
    start_ns: int
    length_ns: int
    queued_ns: int


def observe(flags, *arguments):
    """Returns hiccup's stalls, and the pauses and delays recorded meanwhile, on one clock."""
    hiccup = program("hiccup.c", source_of("witness.c"), "-Wl,--wrap=clock_gettime",
                     variant="hiccup-witnessed")
    with tempfile.NamedTemporaryFile("r") as report:
        command = [GLEANER, "pauses", "--mode=collect", *flags, "--format=json", "-o", report.name]
        log = process.run([*command, "--", hiccup, *arguments]).checked().stderr
        (events,) = json.loads(Path(report.name).read_text())["processes"]
    stalls = [Stall(*map(int, line.split())) for line in log.splitlines()]
    first, last = stalls[0].start_ns, stalls[-1].start_ns + stalls[-1].length_ns

    def meanwhile(spans):
        spans = (span | {"start_ns": span["start_ns"] + events["start_ns"]} for span in spans)
        return [span for span in spans if first - span["total_ns"] < span["start_ns"] < last]

    return stalls, meanwhile(events["pauses"]), meanwhile(events["delays"])


def covered_ns(stall, spans):
    """How much of the stall lies in any of the spans, which are sorted by their starts."""
    total, reached, end = 0, stall.start_ns, stall.start_ns + stall.length_ns
    for start, stop in spans:
        if start >= end:
            break
        if stop > reached:
            total += min(stop, end) - max(start, reached)
            reached = min(stop, end)
    return total


def row(barrier, order):
    stalls, pauses, delays = observe([f"--barrier={barrier}"], "256", order, "leak", "4")
    spans = sorted((e["start_ns"], e["start_ns"] + e["total_ns"]) for e in pauses + delays)
    total = reported = queued = 0
    for stall in stalls:
        covered = covered_ns(stall, spans)
        total += stall.length_ns
        reported += covered
        queued += min(stall.queued_ns, stall.length_ns - covered)
    times = [max(stall.length_ns for stall in stalls), max(e["total_ns"] for e in pauses), total]
    shares = [reported, queued, total - reported - queued]
    return [f"`{barrier}`", order, *(f"{ns / 1e6:,.1f}" for ns in times),
            *(f"{ns / total:.0%}" for ns in shares)]


def main():
    print("| Barrier | Writes | Worst stall, ms | Longest pause, ms | Stalled, ms "
          "| Reported | Waiting for a core | Other |\n|---|---|" + "--:|" * 6)
    for barrier in "none", "uffd", "mprotect", "snapshot":
        for order in "ring", "random":
            print("|", " | ".join(row(barrier, order)), "|", flush=True)


if __name__ == "__main__":
    main()

"""Reports on a process that was started without gleaner."""

import json
import subprocess

from bench import trials
from support import compiler, process
from support.paths import GLEANER, SOURCE

BLOCKS = 30_000_000
COLUMNS = {
    "Heap, MiB": "heap_mib",
    "Longest stop, ms": "stop_ms",
    "Report, s": "wall_s",
    "gleaner's memory, MiB": "peak_mib",
    "Blocks missed": "missed",
}


def inspect(child, command, blocks):
    def longest_stop_ms():
        child.stdin.write(b"\n")
        return float(child.stdout.readline())

    longest_stop_ms()
    run = process.run([GLEANER, command, "--format=json", child.pid])
    if run.code not in (0, 23):
        raise process.Failed(run.ending())
    report = json.loads(run.stdout)
    leaked = report["leaked_blocks"] if command == "leaks" else blocks - report["live_blocks"]
    figures = {"stop_ms": longest_stop_ms(), "heap_mib": process.resident_mib(child.pid)}
    return trials.costs(run) | figures | {"missed": abs(blocks // 10 - leaked)}


def measure(table, layout, blocks, runs):
    program = compiler.program(SOURCE / "tests/bench/programs/big_heap.c")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with process.started([program, blocks, layout], **pipes) as child:
        child.stdout.readline()
        for command in "leaks", "heap":
            worst = trials.combine([inspect(child, command, blocks) for _ in range(runs)], max)
            table.row(f"`{command}`, {blocks:,} blocks, {layout}", worst)


def outside(bench):
    """Reports from outside"""
    with trials.Table("The worst of the runs.", "Command and heap", COLUMNS) as table:
        for layout in "tree", "shuffled":
            for blocks in bench.size(BLOCKS) // 10, bench.size(BLOCKS):
                measure(table, layout, blocks, bench.runs)

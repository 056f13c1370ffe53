"""Sections about pauses, stalls, and the collector's own work."""

import json
import statistics
import tempfile
from pathlib import Path

from bench.trials import GLIBC, Contender, Table, costs, reporting
from support import collector, servers, workloads
from support.compiler import program, source_of

PAUSES = {
    "cycles": "cycles",
    "median pause, us": "pause_us.p50",
    "99th percentile, us": "pause_us.p99",
    "longest pause, us": "pause_us.max",
}
PEAK = {"peak MiB": "peak_mib"}
COLLECTOR_CPU = {"collector CPU, s": lambda figures: figures["collector_cpu_us"] / 1e6}
PAGE_BARRIERS = ["uffd", "mprotect"]


def offered(barriers):
    return filter(collector.kernel_offers, barriers)


def print_trials(bench, caption, columns, trials):
    """`trials` holds a label, a job and a contender for each row."""
    results = bench.measure([trial[1:] for trial in trials])
    with Table(f"{caption} Medians of {bench.runs}.", "", columns) as table:
        for (label, *_), result in zip(trials, results):
            table.row(label, result)


def hiccup_job(*arguments):
    return reporting(program("hiccup.c"), *arguments)


def hiccup(bench):
    """Stalls that a program feels"""
    mib, seconds = bench.size(1024), bench.seconds(15)
    boehm = program("hiccup.c", "-DWITH_LIBGC", "-lgc", variant="hiccup-boehm")
    columns = {
        "operations per second": "ops_per_s",
        "worst stall, us": "worst_us",
        "time stalled, %": "stalled_percent",
        "longest pause, us": "pause_us.max",
    }
    for order in "ring", "random":
        leaking = (mib, order, "leak", seconds)
        trials = [
            ("glibc, with `free`", hiccup_job(mib, order, "free", seconds / 3), GLIBC),
            ("Boehm GC", reporting(boehm, *leaking), Contender("Boehm GC")),
        ]
        for each in bench.collecting(), bench.collecting("barrier=mprotect"):
            trials.append((each.label, hiccup_job(*leaking), each))
        print_trials(bench, f"`hiccup {mib} {order} leak {seconds:g}`.", columns | PEAK, trials)


def with_final_pauses(job):
    def timed(settings):
        with tempfile.NamedTemporaryFile() as events:
            options = f"{settings['GLEANER_OPTIONS']}:events={events.name}"
            figures = job(settings | {"GLEANER_OPTIONS": options})
            recorded = json.loads(Path(events.name).read_text())["pauses"]
        finals = [pause["total_ns"] / 1e3 for pause in recorded if pause["kind"] == "final"]
        return figures | ({"final_pause_us": statistics.median(finals)} if finals else {})

    return timed


def scaling(bench):
    """Pauses against size"""
    small, large, seconds = bench.size(256), bench.size(4096), bench.seconds(4)
    arenas = source_of("arenas.py")
    jobs = {
        f"{small} MiB live": hiccup_job(small, "ring", "leak", seconds),
        f"{large} MiB live": hiccup_job(large, "ring", "leak", 4 * seconds),
        f"{small} MiB, 256 idle threads": hiccup_job(small, "ring", "leak", seconds, 256),
    } | {
        f"{mib} MiB of Python arenas": reporting(workloads.PYTHON, arenas, mib, seconds)
        for mib in (bench.size(32), bench.size(512))
    }
    columns = {
        "cycles": "cycles",
        "median final pause, us": "final_pause_us",
        "longest pause, us": "pause_us.max",
    }
    for barrier in offered(PAGE_BARRIERS):
        # Large roots space out the cycles that growth starts, so some are forced.
        contender = bench.collecting(f"barrier={barrier}:period={seconds / 8}s")
        trials = [(label, with_final_pauses(job), contender) for label, job in jobs.items()]
        print_trials(bench, f"`{contender.options}`.", columns, trials)


def pauses(bench):
    """Pauses in real programs"""

    def redis(settings):
        with servers.serving(servers.redis_command, settings) as server:
            servers.redis_benchmark(server, bench.size(320_000))
        return {}

    def workload(name):
        return lambda settings: costs(workloads.run(name, settings).checked())

    jobs = {"redis-server": redis, "python3": workload("python"), "lua": workload("lua")}
    trials = [
        (f"{name}, `{barrier}`", job, bench.collecting(f"free=ignore:barrier={barrier}"))
        for name, job in jobs.items()
        for barrier in offered(collector.BARRIERS)
    ]
    caption = "With `mode=collect:free=ignore`; redis-server is under redis-benchmark."
    print_trials(bench, caption, PAUSES | COLLECTOR_CPU, trials)


def generational(bench):
    """Minor cycles"""
    mib, seconds = bench.size(1024), bench.seconds(30)
    job = reporting(program("old_and_young.c"), mib, seconds)
    contenders = [
        bench.collecting(f"barrier={barrier}:growth=20:generational={on}")
        for barrier in offered(PAGE_BARRIERS)
        for on in (0, 1)
    ]
    columns = {
        "leaked MiB/s": "leaked_mib_per_s",
        "collector's threads, CPU s": "other_cpu_s",
        "program's thread, CPU s": "own_cpu_s",
        "minor cycles": "minor_cycles",
    }
    caption = f"{mib} MiB of old data and {seconds:g} s of leaks; CPU time is for those seconds."
    trials = [(f"`{each.options}`", job, each) for each in contenders]
    print_trials(bench, caption, columns | PAUSES | PEAK, trials)


def limit(bench):
    """The soft limit"""
    mib, seconds = bench.size(512), bench.seconds(10)
    job = hiccup_job(mib, "ring", "leak", seconds)
    limits = ["off", f"{mib * 3 // 2}M", f"{mib // 2}M"]
    trials = [(f"`limit={each}`", job, bench.collecting(f"limit={each}")) for each in limits]
    columns = {"operations per second": "ops_per_s", "cycles": "cycles"} | COLLECTOR_CPU | PEAK
    print_trials(bench, f"`hiccup {mib} ring leak {seconds:g}`, `mode=collect`.", columns, trials)

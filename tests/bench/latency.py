"""Sections about pauses, stalls, and the collector's own work."""

import json
import math
import platform
import shutil
import statistics
import tempfile
from pathlib import Path

from bench.trials import GLIBC, Contender, Table, costs, ratios, reporting
from support import collector, glibcs, process, servers, workloads
from support.compiler import program, source_of
from support.paths import BUILD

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


def go_compiler():
    """Debian's is years old, so conda-forge's goes first."""
    if shutil.which("micromamba"):
        return glibcs.from_conda("go", platform.libc_ver()[1], "go-nocgo") / "bin" / "go"
    return "go"


def hiccup_in_go():
    """Returns the program, and the name of the release that built it."""
    go, binary = go_compiler(), BUILD / "tests" / "bench" / "hiccup-go"
    command = [go, "build", "-o", binary, source_of("hiccup.go")]
    process.run(command, {"GOCACHE": str(binary.parent / "go-cache")}, timeout_s=600).checked()
    return binary, process.run([go, "version"]).checked().stdout.split()[2]


def hiccup(bench):
    """Stalls that a program feels"""
    mib, seconds = bench.size(1024), bench.seconds(15)
    boehm = program("hiccup.c", "-DWITH_LIBGC", "-lgc", variant="hiccup-boehm")
    twin, go = hiccup_in_go()
    columns = {
        "operations per second": "ops_per_s",
        "in the slowest 100 ms": "slowest_ops_per_s",
        "worst stall, us": "worst_us",
        "time stalled, %": "stalled_percent",
        "longest pause, us": "pause_us.max",
    } | PEAK
    for order in "ring", "random":
        leaking = (mib, order, "leak", seconds)
        gleaners = [bench.collecting(), bench.collecting("barrier=mprotect")]
        trials = [
            ("glibc, with `free`", hiccup_job(mib, order, "free", seconds / 3), GLIBC),
            ("Boehm GC", reporting(boehm, *leaking), Contender("Boehm GC")),
            (go, reporting(twin, mib, order, seconds), Contender(go)),
            *((each.label, hiccup_job(*leaking), each) for each in gleaners),
        ]
        results = bench.measure([trial[1:] for trial in trials])
        caption = f"`hiccup {mib} {order} leak {seconds:g}`. Medians of {bench.runs}."
        with Table(caption, "", columns) as table:
            for (label, *_), result in zip(trials, results):
                table.row(label, result)
            for each, result in zip(gleaners, results[-len(gleaners):]):
                table.row(f"{each.label}, as a ratio to Go's", ratios(result, results[2]))


def with_final_pauses(job):
    def timed(settings):
        with tempfile.NamedTemporaryFile() as events:
            options = f"{settings['GLEANER_OPTIONS']}:events={events.name}"
            figures = job(settings | {"GLEANER_OPTIONS": options})
            recorded = json.loads(Path(events.name).read_text())["pauses"]
        finals = sorted(pause["total_ns"] / 1e3 for pause in recorded if pause["kind"] == "final")
        if finals:
            figures["final_p50_us"] = statistics.median(finals)
            figures["final_p99_us"] = finals[math.ceil(len(finals) * 0.99) - 1]
        return figures

    return timed


def scaling_jobs(bench, fate, seconds):
    small, large = bench.size(256), bench.size(4096)
    threads, mappings, arenas = bench.size(2000), bench.size(30_000), bench.size(512)
    return {
        f"{small} MiB live": hiccup_job(small, "ring", fate, seconds),
        f"{large:,} MiB live": hiccup_job(large, "ring", fate, 4 * seconds),
        f"{threads:,} idle threads": hiccup_job(small, "ring", fate, seconds, threads),
        f"{mappings:,} mappings": hiccup_job(small, "ring", fate, seconds, 0, mappings),
        f"{arenas} MiB of Python arenas":
            reporting(workloads.PYTHON, source_of("arenas.py"), arenas, seconds),
    }


def scaling(bench):
    """Pauses against size"""
    seconds = bench.seconds(4)
    # Cycles that growth starts are too few. No disk could follow all that hiccup would leak.
    forced = f"period={seconds / 16}s"
    contenders = [(bench.gleaner(forced), "drip")]
    contenders += [
        (bench.collecting(f"barrier={each}:{forced}"), "leak") for each in offered(PAGE_BARRIERS)
    ]
    for contender, fate in contenders:
        jobs = scaling_jobs(bench, fate, seconds)
        results = bench.measure([(with_final_pauses(job), contender) for job in jobs.values()])
        columns = {
            "cycles": "cycles",
            "median final pause, us": "final_p50_us",
            "99th percentile, us": "final_p99_us",
            "as a ratio to the first": lambda figures: ratios(figures, results[0])["final_p99_us"],
        }
        caption = f"`hiccup ring {fate}` with `{contender.options}`. Medians of {bench.runs}."
        with Table(caption, "", columns) as table:
            for label, result in zip(jobs, results):
                table.row(label, result)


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
        bench.collecting(f"barrier={barrier}:growth={growth}:generational={on}")
        for barrier in offered(PAGE_BARRIERS)
        for growth in (100, 20)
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

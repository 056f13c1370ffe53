"""Sections about what gleaner costs with no options: at awkward shapes, and without any leak."""

import csv
import os
import statistics
from pathlib import Path

from bench.trials import GLIBC, Table, ratios, reporting
from support import process, servers, workloads
from support.compiler import program, source_of

LEAK_BYTES = 256 << 20


def shape_job(name, size):
    if name == "python":
        return reporting(workloads.PYTHON, source_of("fill.py"), size)
    return reporting(program("shapes.c"), name, size)


def beside_glibc(bench, job):
    """Returns gleaner's figures, with glibc's under "glibc" and the ratios under "ratio"."""
    base, figures = bench.measure([(job, GLIBC), (job, bench.gleaner())])
    for result in base, figures:
        if isinstance(result, str):
            return result
    return figures | {"glibc": base, "ratio": ratios(figures, base)}


def of_glibc(key):
    return lambda figures: figures["glibc"][key]


def ratio(key):
    return lambda figures: figures["ratio"][key]


def cost_of_store(bench):
    """What parking adds to the CPU time of a program that only leaks."""
    job = shape_job("mappings", 0)
    parking, collecting = bench.measure([(job, bench.gleaner()), (job, bench.collecting())])
    for result in parking, collecting:
        if isinstance(result, str):
            raise process.Failed(result)
    return max(parking["cpu_s"] - collecting["cpu_s"], 0)


CPU = {"glibc, CPU s": of_glibc("cpu_s"), "gleaner, CPU s": "cpu_s", "ratio": ratio("cpu_s")}


def shapes(bench):
    """Shapes of programs"""
    rows = [
        ("{:,} threads each use 64 blocks once", "pool", 500),
        ("{:,} small mappings, leaking", "mappings", 1500),
        ("{:,} idle threads, leaking", "idle", 2000),
        ("{:,} MiB of shared memory, leaking", "shared", 1024),
        ("Python fills {:,} MiB", "python", 300),
    ]
    store_s = cost_of_store(bench)

    def share_of_budget(figures):
        cpu_s = figures["cpu_s"] - store_s * min(figures["evicted_bytes"] / LEAK_BYTES, 1)
        return max(cpu_s, 0) / (2 * figures["glibc"]["cpu_s"] + 0.5)

    columns = CPU | {"share of the budget": share_of_budget, "cycles": "cycles"}
    caption = (
        f"Those that leak drop 256 MiB, which takes {store_s:.2f} s to evict. That aside, the "
        "budget is twice glibc's CPU time plus 0.5 s."
    )
    with Table(f"{caption} Medians of {bench.runs}.", "", columns) as table:
        table.row("Only leaking", beside_glibc(bench, shape_job("mappings", 0)))
        for label, name, usual in rows:
            for size in bench.size(usual), bench.size(10 * usual):
                table.row(label.format(size), beside_glibc(bench, shape_job(name, size)))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def redis_job(requests):
    def job(settings):
        with servers.serving(servers.redis_command, settings) as server:
            table = servers.redis_benchmark(server, requests).decode()
            cpu_s = cpu_seconds(server.pid)
        commands = list(csv.DictReader(table.splitlines()))
        return {"cpu_s": cpu_s} | {
            key: statistics.geometric_mean(float(command[key]) for command in commands)
            for key in ("rps", "p99_latency_ms")
        }

    return job


def leakless(bench):
    """Programs that do not leak"""
    jobs = {
        f"{title} fills {mib:,} MiB": shape_job(name, mib)
        for title, name in (("C", "fill"), ("Python", "python"))
        for mib in (bench.size(300), bench.size(3000))
    }
    jobs["redis-server under redis-benchmark"] = redis_job(bench.size(640_000))
    columns = CPU | {
        "requests per second, ratio": ratio("rps"),
        "99th percentile, ratio": ratio("p99_latency_ms"),
        "cycles": "cycles",
        "assists, ms": lambda figures: figures["delay_us.assist.total"] / 1e3,
    }
    caption = "Without gleaner, Debian's redis has jemalloc. Its figures are means of six commands."
    with Table(f"{caption} Medians of {bench.runs}.", "", columns) as table:
        for label, job in jobs.items():
            table.row(label, beside_glibc(bench, job))

"""The section about what the clients of a leaking server feel."""

import json
import re
from pathlib import Path

from bench.trials import GLIBC, Table
from support.compiler import program
from bench.latency import PAUSES, PEAK
from support import process, servers

PERCENTILES = {"p50_us": "median", "p99_us": "99th", "p999_us": "99.9th"}
SLOWEST_RATE = 2000  # Sets the client's timeout.


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def server_job(requests, rate):
    binary, client = program("catalogue_server.c"), program("catalogue_client.c")
    timeout_s = 60 + requests / min(rate or SLOWEST_RATE, SLOWEST_RATE)

    def job(settings):
        # A store that cannot be used makes the server log a line, which fails the trial.
        with servers.serving(lambda port, _: [binary, str(port)], settings) as running:
            command = [client, str(running.port), str(requests), str(rate)]
            run = process.run(command, timeout_s=timeout_s).checked()
            return json.loads(run.stdout) | {"peak_mib": peak_mib(running.pid)}

    return job


def load_model(rate):
    if rate == 0:
        return "Closed loop: one connection sends each request when the last is answered."
    return f"Open loop: {rate:,} requests are due each second, and each is timed from then."


def server(bench):
    """A server that leaks 1 KiB a request"""
    mib = bench.size(bench.leak_mib)
    job = server_job(mib * 1024, bench.rate)
    contenders = [GLIBC, bench.gleaner(), bench.gleaner("min_heap=32M")]
    results = bench.measure([(job, each) for each in contenders])
    if isinstance(base := results[0], str):
        raise process.Failed(f"under glibc: {base}")

    def ratio(key):
        return lambda figures: figures[key] / base[key]

    latencies = {f"{name}, us": key for key, name in PERCENTILES.items()}
    latencies |= {f"{name}, ratio": ratio(key) for key, name in PERCENTILES.items()}
    latencies |= {"worst, us": "worst_us", "requests per second": "requests_per_s"}
    costs = PEAK | {"store MiB": lambda figures: figures["store_bytes"] / 2**20} | PAUSES
    costs |= {"pauses": "pause_us.count", "of those for parking": "pauses_by_kind.park"}
    tables = {
        f"Latency over loopback while {mib:,} MiB leak. {load_model(bench.rate)}": latencies,
        "The server's memory and pauses.": costs,
    }
    for caption, columns in tables.items():
        with Table(f"{caption} Medians of {bench.runs}.", "", columns) as table:
            for contender, result in zip(contenders, results):
                table.row(contender.label, result)

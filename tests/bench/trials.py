"""What the sections share: the contenders, repeated runs, and Markdown tables."""

import json
import statistics
import sys
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support import collector, process


class Contender(NamedTuple):
    label: str
    library: Path | str | None = None
    options: str = ""


GLIBC = Contender("glibc")
MIMALLOC = Contender("mimalloc", find_library("mimalloc") or "libmimalloc.so")
JEMALLOC = Contender("jemalloc", "libjemalloc.so.2")


def progress(text):
    if sys.stderr.isatty():
        print(f"\r\033[K{text[:78]}", end="", file=sys.stderr, flush=True)


def flatten(document, prefix=""):
    """Returns the numbers of a JSON object under dotted names, such as pause_us.max."""
    figures = {}
    for key, value in document.items():
        if isinstance(value, dict):
            figures |= flatten(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            figures[prefix + key] = value
    return figures


def collector_figures(recording):
    """Returns the stats of the process that ran the most cycles, if there are any stats."""
    return flatten(max(recording.summaries(), key=lambda stats: stats["cycles"], default={}))


def costs(run):
    return {"wall_s": run.wall_s, "cpu_s": run.cpu_s, "peak_mib": run.peak_mib}


def reporting(*command):
    """A job for a program that prints its figures as JSON."""

    def job(settings):
        run = process.run(command, settings, timeout_s=600).checked()
        return costs(run) | json.loads(run.stdout)

    return job


@dataclass(frozen=True)
class Bench:
    library: Path
    runs: int
    quick: bool
    only: list[str]  # workloads
    leak_mib: int  # by the server
    rate: int  # of requests to the server, each second; 0 for a closed loop

    def gleaner(self, options=""):
        return Contender(f"gleaner `{options}`" if options else "gleaner", self.library, options)

    def collecting(self, options=""):
        """For loads that never free, which parking would turn into gigabytes of writes."""
        return self.gleaner(collector.join_options("mode=collect", options))

    def size(self, mib):
        return mib // 16 if self.quick else mib

    def seconds(self, seconds):
        return seconds / 10 if self.quick else seconds

    def once(self, job, contender):
        with collector.recorded(contender.library, contender.options) as recording:
            figures = job(recording.settings)
            return collector_figures(recording) | figures

    def measure(self, trials, summarise=statistics.median):
        """Runs (job, contender) pairs in turn, several times. Returns, for each, its figures, or
        the reason that it failed."""
        results = [[] for _ in trials]
        for turn in range(self.runs):
            for index, (job, contender) in enumerate(trials):
                if isinstance(results[index], str):
                    continue
                progress(f"run {turn + 1} of {self.runs}: {contender.label}")
                try:
                    results[index].append(self.once(job, contender))
                except process.Failed as why:
                    results[index] = str(why)
        progress("")
        return [runs if isinstance(runs, str) else combine(runs, summarise) for runs in results]


def combine(runs, summarise):
    return {key: summarise([run[key] for run in runs if key in run]) for key in runs[0]}


def ratios(figures, base):
    """A trial that failed has none."""
    if isinstance(figures, str) or isinstance(base, str):
        return {}
    return {key: value / base[key] for key, value in figures.items() if base.get(key)}


def number(value):
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, int) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


class Table:
    """Prints each row as soon as it is known. `columns` maps headings to the name of a figure,
    or to a function of the figures."""

    failures = 0

    def __init__(self, caption, corner, columns):
        self.columns = columns
        print(f"{caption}\n")
        self.line(corner, *columns)
        print("|---|" + "--:|" * len(columns), flush=True)

    def line(self, *cells):
        print("|", " | ".join(map(number, cells)), "|", flush=True)

    def row(self, label, figures):
        if isinstance(figures, str):
            Table.failures += 1
            self.line(label, f"failed: {figures}", *[None] * (len(self.columns) - 1))
        else:
            self.line(label, *(cell(column, figures) for column in self.columns.values()))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        print()


def cell(column, figures):
    try:
        return column(figures) if callable(column) else figures[column]
    except (KeyError, ZeroDivisionError):
        return None  # Other allocators have no pauses, and a quick run may see no cycle.

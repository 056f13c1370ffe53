"""Sections about what a program pays in time and memory."""

import statistics
import tempfile

from bench.trials import GLIBC, JEMALLOC, MIMALLOC, Contender, Table, costs, reporting
from support import collector, process, workloads
from support.compiler import program
from support.paths import SOURCE

PRODUCTION = "mode=report:growth=off:period=off:control=1"
HEAPTRACK = Contender("heaptrack")
COSTS = {"wall_s": "Wall time", "cpu_s": "CPU time", "peak_mib": "Peak memory"}


def workload_job(name, contender, outputs):
    def job(settings):
        if contender == HEAPTRACK:  # Its own messages are mixed with the program's output.
            with tempfile.TemporaryDirectory() as folder:
                launcher = ["heaptrack", "-o", f"{folder}/profile"]
                return costs(workloads.run(name, settings, launcher).checked())
        run = workloads.run(name, settings).checked()
        if outputs.setdefault(name, run.output) != run.output:
            raise process.Failed("output differs")
        return costs(run)

    return job


def compare_workloads(bench, contenders):
    """A busy neighbour only ever adds time, so the least of the runs is the steadiest figure."""
    ratios, outputs = {}, {}
    for name in bench.only:
        trials = [(workload_job(name, each, outputs), each) for each in (GLIBC, *contenders)]
        base, *results = bench.measure(trials, min)
        if isinstance(base, str):
            raise process.Failed(f"{name} under glibc: {base}")
        ratios[name] = [
            result if isinstance(result, str) else {key: result[key] / base[key] for key in COSTS}
            for result in results
        ]
    columns = {each.label: index for index, each in enumerate(contenders)}
    for key, title in COSTS.items():
        with Table(f"{title} as a ratio to glibc's, best of {bench.runs}.", "", columns) as table:
            rows = {name: [pick(result, key) for result in row] for name, row in ratios.items()}
            for name, row in rows.items():
                table.line(name, *row)
            means = list(map(mean, zip(*rows.values())))
            table.line("**geometric mean**", *means)
            if MIMALLOC in contenders:
                peer = means[contenders.index(MIMALLOC)]
                table.line("**the same, to mimalloc's**", *(ratio(each, peer) for each in means))


def pick(result, key):
    if isinstance(result, str):
        Table.failures += 1
        return f"failed: {result}"
    return result[key]


def mean(ratios):
    return None if any(isinstance(r, str) for r in ratios) else statistics.geometric_mean(ratios)


def ratio(figure, base):
    return figure / base if isinstance(figure, float) and isinstance(base, float) else None


def speed(bench):
    """Nine Debian programs"""
    gleaners = [bench.gleaner(), bench.collecting(), bench.gleaner("barrier=mprotect")]
    compare_workloads(bench, [MIMALLOC, JEMALLOC, *gleaners])


def free(bench):
    """Quarantining and ignoring free"""
    compare_workloads(bench, [bench.gleaner("free=quarantine"), bench.collecting("free=ignore")])


def stacks(bench):
    """Recording allocation stacks"""
    print(f"The first two columns also set `{PRODUCTION}`.\n")
    contenders = [
        Contender(f"`stacks={mode}`", bench.library, f"{PRODUCTION}:stacks={mode}")
        for mode in ("off", "sampled")
    ]
    compare_workloads(bench, [*contenders, bench.gleaner("stacks=all"), HEAPTRACK])


def allocator(bench):
    """malloc and free"""
    allocation_times(bench)
    footprints(bench)
    false_retention(bench)


def allocation_times(bench):
    contenders = [GLIBC, MIMALLOC, JEMALLOC, bench.gleaner()]
    patterns = {
        "one": "one thread",
        "filled": "one thread that fills its blocks",
        "two": "two threads",
        "handoff": "producer and consumer",
        "server": "sessions that pass from thread to thread",
        "exchange": "two threads that swap blocks",
        "large": "64 KiB to 4 MiB",
        "buffers": "128 KiB to 1 MiB, two threads",
    }
    columns = dict.fromkeys([*(each.label for each in contenders), "to mimalloc"])
    with Table("Nanoseconds of wall time for each malloc and free.", "", columns) as table:
        for pattern, label in patterns.items():
            job = reporting(program("allocator.c"), pattern, bench.seconds(0.5))
            results = bench.measure([(job, each) for each in contenders])
            times = [pick(result, "ns_per_pair") for result in results]
            table.line(label, *times, ratio(times[-1], times[1]))


def footprints(bench):
    contenders = [GLIBC, bench.gleaner()]
    threads, mib = bench.size(512), bench.size(1024)
    shapes = {
        ("pool", threads): f"{threads} threads have each used 64 blocks",
        ("idle", threads // 4): f"{threads // 4} busy threads have been idle for 5 s",
        ("trim", mib): f"`malloc_trim`, with one in 64 left of {mib:,} MiB of blocks",
    }
    columns = dict.fromkeys([*(each.label for each in contenders), "ratio"])
    with Table("Resident MiB of a program that holds little.", "", columns) as table:
        for arguments, label in shapes.items():
            job = reporting(program("footprint.c"), *arguments)
            results = bench.measure([(job, each) for each in contenders])
            sizes = [pick(result, "resident_mib") for result in results]
            table.line(label, *sizes, ratio(sizes[1], sizes[0]))


def false_retention(bench):
    case = program(SOURCE / "tests/compat/cases/random_data_retains_leaks.c")
    mib, leaked = bench.size(400), bench.size(2400) * 10**6

    def job_for(size, text):
        command = [case, mib, size, size, max(leaked // size, 2), int(text)]
        return lambda settings: costs(process.run(command, settings, timeout_s=600).checked())

    columns = dict.fromkeys(["text", "random bytes, then doubles", "ratio"])
    caption = f"Peak MiB with {mib} MiB live while blocks leak, under `mode=collect`."
    with Table(caption, "", columns) as table:
        for size, label in (10**5, "100 kB"), (8 * 10**6, "8 MB"), (2 * 10**8, "200 MB"):
            trials = [(job_for(size, text), bench.collecting()) for text in (True, False)]
            peaks = [pick(result, "peak_mib") for result in bench.measure(trials)]
            table.line(f"blocks of {label}", *peaks, ratio(peaks[1], peaks[0]))


def startup(bench):
    """Start-up"""
    contenders = [GLIBC, MIMALLOC, JEMALLOC, bench.gleaner()]

    def job_for(contender):  # Without the stats file, whose writing would be timed too.
        environment = process.with_settings(collector.preload(contender.library), [])[1:]
        return lambda _: reporting(program("startup.c"), bench.size(640), *environment)({})

    results = bench.measure([(job_for(each), each) for each in contenders])
    columns = {
        "microseconds": "us_per_run",
        "ratio": lambda figures: figures["us_per_run"] / results[0]["us_per_run"],
    }
    with Table("`/bin/true`, from spawn to exit.", "", columns) as table:
        for contender, result in zip(contenders, results):
            table.row(contender.label, result)


def mark(bench):
    """Mark rate"""
    mib = bench.size(512)
    shapes = {
        "tree": "tree of 64-byte nodes, in address order",
        "graph": "the same, linked at random",
        "list": "one list of 64-byte nodes",
        "bytes": "64 KiB blocks of text",
    }
    columns = dict.fromkeys(["plain read", "one marker", "`markers=auto`", "one marker to read"])
    caption = f"GB/s over {mib} MiB of live blocks, under `mode=collect:barrier=none`."
    with Table(caption, "", columns) as table:
        for shape, label in shapes.items():
            options = "barrier=none:growth=off:markers="
            job = reporting(program("mark.c"), shape, mib)
            results = bench.measure([(job, bench.collecting(options + n)) for n in ("1", "auto")])
            pauses_us = [pick(result, "pause_us.p50") for result in results]
            rates = [us if isinstance(us, str) else mib * 2**20 / us / 1e3 for us in pauses_us]
            read = pick(results[0], "read_gb_per_s")
            table.line(label, read, *rates, ratio(rates[0], read))

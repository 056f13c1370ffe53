"""Jobs for programs other than the nine workloads. Each returns what the program printed."""

import random
import tempfile
from pathlib import Path

from support import process, workloads

HERE = Path(__file__).resolve().parent / "programs"
CPYTHON_TESTS = """test_json test_re test_dict test_pickle test_gc test_ctypes test_mmap
    test_threading test_queue test_select test_poll test_fork1""".split()

GIT_STEPS = """
git init -q -b main .
for round in 1 2 3 4; do
    cp -r "$0" sources
    find sources -name '*.c' -exec sed -i "${round}~7s/^/$round /" {} +
    git add -A && git commit -qm "round $round" && rm -r sources
done
git -c pack.threads=2 repack -adfq
git fsck --strict --no-progress
git log -p --stat --histogram
git blame -C HEAD -- sources/move_within_heap.c
git grep --threads=2 -c CHECK HEAD
"""
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "test", "EMAIL": "test@localhost", "DATE": "@0 +0000"}.items()
}


def run_in_scratch(command, settings, timeout_s=120):
    with tempfile.TemporaryDirectory() as folder:
        return process.run(command, settings, Path(folder), timeout_s)


def git(settings):
    command = ["sh", "-ec", GIT_STEPS, HERE.parents[1] / "compat" / "cases"]
    return run_in_scratch(command, settings | GIT_SETTINGS).checked().stdout


def sort(settings):
    choice = random.Random(1)
    with tempfile.NamedTemporaryFile("w") as lines:
        lines.writelines(f"{choice.random()} {choice.getrandbits(64):x}\n" for _ in range(400_000))
        lines.flush()
        command = ["sort", "--parallel=4", "--buffer-size=32M", "-k2", lines.name]
        return run_in_scratch(command, settings).checked().stdout


def node(settings):
    return run_in_scratch(["node", HERE / "buffers.js"], settings).checked().stdout


def java(settings):
    return run_in_scratch(["java", "-Xmx256m", HERE / "Buffers.java"], settings).checked().stdout


def cpython_tests(settings):
    run = run_in_scratch([workloads.PYTHON, "-m", "test", "-W", *CPYTHON_TESTS], settings, 600)
    if run.code != 0:
        raise process.Failed(f"{run.ending()}\n{run.stdout.decode(errors='replace')[-3000:]}")

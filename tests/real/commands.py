"""Jobs for programs other than the nine workloads. Each returns what the program printed."""

import random
import tempfile

from support import process, workloads
from support.compiler import source_of
from support.paths import SOURCE

CPYTHON_TESTS = """test_json test_re test_dict test_pickle test_gc test_ctypes test_mmap
    test_threading test_queue test_select test_poll test_fork1""".split()

# From 3.12 on, os.fork warns if /proc shows other threads, and these expect no output.
COUNTING_THREADS = ["test_main_thread_after_fork", "test_native_id_after_fork"]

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
git blame -C HEAD -- "$(git ls-files '*.c' | head -n 1)"
git grep --threads=2 -c static HEAD
"""
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "test", "EMAIL": "test@localhost", "DATE": "@0 +0000"}.items()
}


def git(settings):
    command = ["sh", "-ec", GIT_STEPS, SOURCE / "preload"]
    return process.run(command, settings | GIT_SETTINGS).checked().output


def sort(settings):
    choice = random.Random(1)
    with tempfile.NamedTemporaryFile("w") as lines:
        lines.writelines(f"{choice.random()} {choice.getrandbits(64):x}\n" for _ in range(400_000))
        lines.flush()
        command = ["sort", "--parallel=4", "--buffer-size=32M", "-k2", lines.name]
        return process.run(command, settings).checked().output


def xz(settings):
    """Into a file: from 5.6 on, xz otherwise forbids itself to write any, the stats too."""
    steps = 'cp "$0" file && xz -T2 -1 file && cat file.xz'
    return process.run(["sh", "-c", steps, workloads.PYTHON], settings).checked().output


def node(settings):
    return process.run(["node", source_of("buffers.js")], settings).checked().output


def java(settings):
    return process.run(["java", "-Xmx256m", source_of("Buffers.java")], settings).checked().output


def cpython_tests(settings):
    command = [workloads.PYTHON, "-m", "test", "-W", *CPYTHON_TESTS]
    version = process.output([workloads.PYTHON, "-c", "import sys; print(sys.version_info[1])"])
    if int(version) >= 12:
        command += [f"--ignore={name}" for name in COUNTING_THREADS]
    run = process.run(command, settings, timeout_s=600)
    if run.code != 0:
        raise process.Failed(f"{run.ending()}\n{run.output.decode(errors='replace')[-3000:]}")

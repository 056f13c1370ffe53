"""Runs of unmodified Debian programs: nine that allocate heavily, and some that leak."""

import shlex

from support import process
from support.paths import SUPPORT

FOLDER = SUPPORT / "programs/workloads"
PYTHON = "/usr/bin/python3"
COMMANDS = {
    "lua": "lua5.4 trees.lua",
    "python": f"PYTHONMALLOC=malloc {PYTHON} records.py",
    "perl": "perl hashes.pl",
    "perl-threads": "perl threads.pl",
    "sqlite": "sqlite3 :memory: '.read orders.sql'",
    "jq": "jq -n -f groups.jq",
    "gawk": "gawk -f words.awk",
    "g++": "g++ -O0 -S -o - templates.cc",
    "xz": f"xz -T2 -1 -c -f {PYTHON}",
}
LEAKS = SUPPORT / "programs/leaks"
LEAK_ROUNDS = {"jq": 2_000_000, "bash-eval": 300_000, "bash-read": 500_000}


def run(name: str, settings: process.Settings, launcher: process.Command = ()) -> process.Finished:
    words = shlex.split(COMMANDS[name])
    own = dict(word.split("=") for word in words if "=" in word)
    return process.run([*launcher, *words[len(own):]], {**settings, **own}, FOLDER)


def leak(name: str, rounds: int, launcher: process.Command = ()) -> process.Finished:
    """The program must print what it does under glibc, and nothing else."""
    run = process.run([LEAKS, name, rounds, *launcher], timeout_s=600).checked()
    if run.stderr or run.stdout != ("null\n" * rounds if name == "jq" else f"{rounds}\n"):
        raise process.Failed(f"wrong output, from {run.stdout[:60]!r}\n{run.stderr}")
    return run

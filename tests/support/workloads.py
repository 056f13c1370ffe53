"""Nine allocation-heavy runs of unmodified Debian programs, with repeatable output."""

import shlex
from pathlib import Path

from support import process

FOLDER = Path(__file__).resolve().parent / "programs" / "workloads"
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


def run(name: str, settings: process.Settings, launcher: process.Command = ()) -> process.Finished:
    words = shlex.split(COMMANDS[name])
    own = dict(word.split("=") for word in words if "=" in word)
    return process.run([*launcher, *words[len(own):]], {**settings, **own}, FOLDER)

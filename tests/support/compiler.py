"""Builds the small C and C++ programs that the tests run.

A line `// flags: ...` in a source file adds compiler and linker arguments.
"""

import functools
import hashlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from support import process
from support.paths import BUILD, SOURCE, SUITE, SUPPORT

COMPILERS = {
    ".c": [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11"],
    ".cc": [*shlex.split(os.environ.get("CXX", "c++")), "-std=gnu++17"],
}
INCLUDES = [SUPPORT / "include", SOURCE]
FLAGS = ["-O2", "-g", "-Wall", "-Wextra", "-Wno-unused-parameter", "-pthread", "-D_GNU_SOURCE"]
FLAGS += [f"-iquote{folder}" for folder in INCLUDES]


class BuildError(process.Failed):
    """The compiler rejected a source file."""


def directive(source: Path, key: str) -> str:
    """Returns the value of a `// key: value` line, or an empty string."""
    match = re.search(rf"^// {key}:(.*)$", source.read_text(), re.MULTILINE)
    return match[1].strip() if match else ""


def with_headers(source: Path) -> bytes:
    """Returns the text of `source` and of the local headers that it includes."""
    text = source.read_bytes()
    names = re.findall(rb'^#include "(.+)"', text, re.MULTILINE)
    for name in names:
        places = (folder / name.decode() for folder in (source.parent, *INCLUDES))
        text += next((with_headers(place) for place in places if place.exists()), b"")
    return text


def build(source: Path, output: Path, extra: Sequence[str | Path] = ()) -> Path:
    """Compiles unless the command, the source and its headers are unchanged."""
    command = [*COMPILERS[source.suffix], *FLAGS, str(source), *map(str, extra)]
    command += shlex.split(directive(source, "flags"))
    digest = hashlib.sha256(shlex.join(command).encode() + with_headers(source)).hexdigest()
    stamp = output.with_name(output.name + ".stamp")
    if output.exists() and stamp.exists() and stamp.read_text() == digest:
        return output
    output.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place, since another test may be running the same program.
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        fresh = Path(scratch) / output.name
        run = process.run([*command, "-o", fresh], timeout_s=600)
        sys.stderr.write(run.stderr)
        if run.code != 0:
            raise BuildError(f"cannot compile {source.name}")
        fresh.replace(output)
    stamp.write_text(digest)
    return output


def source_of(name: str | Path) -> Path:
    """Looks in the running suite's programs/, and then among the shared ones."""
    own = SUITE / "programs" / name
    return own if own.exists() else SUPPORT / "programs" / name


@functools.cache
def program(name: str | Path, *flags: str | Path, variant: str | None = None) -> Path:
    """Builds a helper program. One that gets flags needs a `variant` to name the result."""
    source = source_of(name)
    output = BUILD / source.relative_to(SOURCE).with_name(variant or source.stem)
    return build(source, output, flags)

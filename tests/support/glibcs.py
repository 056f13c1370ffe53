"""Fetches other glibcs, and tells the compiler how to build a program that runs on one.

Old ones are conda-forge's, and need micromamba. New ones come from the system's apt source, if that
is Debian's. They stay in ~/.cache/gleaner: remove a folder there to get a later version.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from support import debian, process

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gleaner"
SYSROOTS = ["2.17", "2.28", "2.34"]
RELEASES = ["trixie", "sid"]
NAMES = SYSROOTS + RELEASES
# What the tests link or load: the system's own builds need the system's glibc. libunwind is as old
# as the one that comes with those glibcs.
LIBRARIES = ["libgcc", "libstdcxx", "libjemalloc", "libunwind<1.6", "fontconfig", "expat"]
LOADER = "ld-linux-x86-64.so.2"


class Unavailable(Exception):
    """This system has no way to get that glibc."""


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / name
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                fill(folder)
            except process.Failed as error:
                raise Unavailable(str(error)) from error
            (folder / "complete").touch()
    return folder


def from_conda(name: str, glibc: str, *packages: str) -> Path:
    def fill(folder: Path) -> None:
        command = ["micromamba", "create", "-qy", "-p", folder, "--override-channels"]
        command += ["-c", "conda-forge", *packages]
        process.output(command, {"CONDA_OVERRIDE_GLIBC": glibc}, timeout_s=600)

    return cached(name, fill)


def from_debian(release: str) -> Path:
    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            debian.Release(release, Path(scratch)).unpack(["libc6"], folder)

    return cached(release, fill)


def sysroot(version: str) -> Path:
    folder = from_conda(version, version, f"sysroot_linux-64={version}")
    return folder / "x86_64-conda-linux-gnu/sysroot"


def old_libraries() -> Path:
    return from_conda("libraries", SYSROOTS[0], *LIBRARIES)


def headers(name: str, *paths: str) -> Path:
    """A folder that has just these of the system's headers."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        for path in paths:
            for parent in ("/usr/include", "/usr/include/x86_64-linux-gnu"):
                for header in Path(parent).glob(path):
                    (folder / header.name).symlink_to(header)

    return cached(name, fill)


def loading(*folders: Path) -> str:
    """Not a RUNPATH, which would not hold for what the libraries load in turn."""
    search = ":".join(map(str, folders))
    return f"-Wl,--dynamic-linker={folders[0] / LOADER},--disable-new-dtags,-rpath,{search}"


def flags(name: str) -> list[str]:
    """Arguments that follow the source file."""
    if name in RELEASES:
        return [loading(from_debian(name) / "usr/lib/x86_64-linux-gnu")]
    root, libraries = sysroot(name), old_libraries()
    folders = [root / "lib64", root / "usr/lib64", libraries / "lib"]
    return [
        f"--sysroot={root}", f"-B{root}/usr/lib64", *(f"-L{folder}" for folder in folders),
        f"-isystem{headers('kernel-headers', 'linux', 'asm', 'asm-generic')}",
        f"-idirafter{libraries}/include", "-includebackports.h",
        loading(*folders), "-Wl,--as-needed", "-ldl", "-lrt", "-lanl", "-lutil",
    ]  # fmt: skip

"""Looks into a running process's store from outside."""

import contextlib
import ctypes
import mmap
import os
from pathlib import Path


def open_files(pid, folder):
    """The files of `folder` that any thread has open. The collector has its own descriptors."""
    found = {}
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for link in Path(f"/proc/{pid}/task").glob("*/fd/*"):
            with contextlib.suppress(FileNotFoundError):
                if Path(os.readlink(link)).parent == folder:
                    found[link.stat().st_ino] = link
    return list(found.values())


def cached_bytes(path):
    with open(path, "rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            return 0
        pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
        with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY) as view:
            start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(view)))
            if ctypes.CDLL(None).mincore(start, ctypes.c_size_t(size), pages) != 0:
                raise OSError("mincore failed")
    return pages.raw.count(1) * mmap.PAGESIZE

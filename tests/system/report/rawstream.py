"""Writes raw reports independently of the host, so that a test can state exactly what is in one."""

import struct

MAGIC = b"\x7fgleaner"
(END, ERROR, PROCESS, MODULE, STACK, LEAK_TOTALS, LEAK, HEAP_TOTALS, SITE, STEP, ALLOC_TOTALS,
 ALLOC, COLLECTED, STATS, WARNING, USE) = range(1, 17)
DIRECT, INDIRECT, CYCLE, RECLAIMED, PARKED = range(5)
DATA, THREAD_STACK, REGISTERS, TLS, MAPPING, KERNEL, OTHER, BLOCK, OMITTED = range(9)
ABANDONED, DENIED, BAD_REQUEST, BUSY, NO_STACKS = range(1, 6)
ESTIMATED, ROUNDED = 1, 2
MAIN, GLEANER = 1, 2
STILL_LOADED = 2**32 - 1
NOTHING = (0, 0)


def record(kind, fixed=b"", tail=b""):
    return struct.pack("<HHI", kind, len(fixed), len(tail)) + fixed + tail


def stream(*records, version=1):
    end = record(END, struct.pack("<Q", len(records)))
    return MAGIC + struct.pack("<II", version, 0) + b"".join(records) + end


def error(code, reason=b""):
    return record(ERROR, struct.pack("<II", code, 0), reason)


def process(name=b"server", pid=4242, sample_bytes=0):
    fixed = struct.pack("<IIBBBBIQQQ", pid, 1, 1, 2, 0, 0, 0, 17 * 10**17, 10**9, sample_bytes)
    return record(PROCESS, fixed, name)


def module(path, start, end, bias, build_id=b"", generations=(0, STILL_LOADED), flags=0,
           identity=(0, 0, 0)):
    fixed = struct.pack("<QQQIIII32sQQQ", start, end, bias, *generations, flags, len(build_id),
                        build_id, *identity)
    return record(MODULE, fixed, path)


def stack(number, addresses, generation=0):
    tail = struct.pack(f"<{len(addresses)}Q", *addresses)
    return record(STACK, struct.pack("<IIII", number, generation, 0, 0), tail)


def leak_totals(leaked, previous=NOTHING, since_ns=0, reclaimed=NOTHING, flags=0):
    fixed = struct.pack("<9QII", *leaked, *reclaimed, *previous, *NOTHING, since_ns, flags, 0)
    return record(LEAK_TOTALS, fixed)


def leak(number, amount, kind=DIRECT, previous=NOTHING, owner=0, slot_size=0, flags=0):
    fixed = struct.pack("<IHH5QII", number, kind, flags, slot_size, *amount, *previous, owner, 0)
    return record(LEAK, fixed)


def use(number, amount, slot_size=0):
    return record(USE, struct.pack("<II3Q", number, 0, slot_size, *amount))


def heap_totals(live, previous=NOTHING, since_ns=0):
    return record(HEAP_TOTALS, struct.pack("<5QII", *live, *previous, since_ns, 0, 0))


def site(number, amount, previous=NOTHING):
    return record(SITE, struct.pack("<II5Q", number, 0, 0, *amount, *previous))


def step(kind, name=b"", number=0, key=0, address=0, size=0, count=0):
    return record(STEP, struct.pack("<IIq3Q", kind, number, key, address, size, count), name)


def alloc_totals(allocated, young):
    return record(ALLOC_TOTALS, struct.pack("<5QII", *allocated, *young, 2**20, 0, 0))


def alloc(number, allocated, young):
    return record(ALLOC, struct.pack("<II4Q", number, 0, *allocated, *young))

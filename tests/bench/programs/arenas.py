"""arenas.py MIB SECONDS

Holds MIB of small objects, which CPython keeps in mappings of its own, and leaks through malloc.
"""

import ctypes
import sys
import time

TUPLE_AND_FLOAT_BYTES = 96

kept = None
for i in range(int(sys.argv[1]) * 2**20 // TUPLE_AND_FLOAT_BYTES):
    kept = (kept, float(i))

malloc = ctypes.CDLL(None).malloc
deadline = time.monotonic() + float(sys.argv[2])
while time.monotonic() < deadline:
    for _ in range(100):
        malloc(1000)
    time.sleep(0.001)
print("{}")

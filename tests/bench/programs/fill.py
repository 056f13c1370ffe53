"""fill.py MIB

Fills MIB with records that stay live: small objects in CPython's arenas, and text from malloc.
"""

import sys

RECORD_BYTES = 1024

records = [
    {"id": i, "weight": i / 3, "text": "x" * (600 + i % 200)}
    for i in range(int(sys.argv[1]) * 2**20 // RECORD_BYTES)
]
print("{}")

"""What is leaked stops costing memory, and what keeps track of it does not take its place.

CI runs the class Short, with less input.
"""

import contextlib
import re
import statistics
import unittest
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import stores
from support import process, workloads
from support.collector import preload
from support.compiler import program
from support.harness import Test
from support.paths import LIBRARY

MIB = 2**20
PEAK_MIB = 32
MORE_MAPPINGS = 200
WRAPPED_MIB = 512  # a tenth must exceed PEAK_MIB, which any leak may cost


class Footprint(NamedTuple):
    bytes: float  # resident, in page tables, and cached of the store
    mappings: float


def footprint(pid, store):
    status = Path(f"/proc/{pid}/status").read_text()
    resident, tables = (int(kib) * 1024 for kib in re.findall(r"Vm(?:HWM|PTE):\s*(\d+)", status))
    cached = sum(map(stores.cached_bytes, stores.open_files(pid, store)))
    mappings = Path(f"/proc/{pid}/maps").read_text().count("\n")
    return Footprint(resident + tables + cached, mappings)


class Long(Test):
    rounds = workloads.LEAK_ROUNDS
    wrapped_sizes = [16, 32, 200, 1024]

    def watch(self, name, rounds):
        """The footprint towards the end of a run. A median leaves out a batch being written."""
        store, pid_file = self.disk_folder(), self.scratch() / "pid"
        launcher = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', pid_file]
        launcher += process.with_settings(preload(LIBRARY, f"store={store}"), [])
        samples = []
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(workloads.leak, name, rounds, launcher)
            while wait([job], 0.02).not_done:
                # It may not have started yet, or have just ended.
                with contextlib.suppress(FileNotFoundError, ProcessLookupError, ValueError):
                    samples.append(footprint(int(pid_file.read_text()), store))
        self.assertLessEqual(job.result().peak_mib, PEAK_MIB)
        return Footprint(*map(statistics.median, zip(*samples[-1 - len(samples) // 10:])))

    def test_ten_times_the_input_costs_little_more(self):
        for name, rounds in self.rounds.items():
            with self.subTest(name):
                whole, bare = workloads.leak(name, rounds), workloads.leak(name, 1)
                leaked = (whole.peak_mib - bare.peak_mib) * MIB
                if leaked < 8 * MIB:
                    self.skipTest("this release has mended its leak")
                once, tenfold = self.watch(name, rounds), self.watch(name, 10 * rounds)
                print(f"{name} leaks {leaked:.0f} bytes: {once}; ten times as much: {tenfold}")
                self.assertLessEqual(tenfold.bytes - once.bytes, 0.02 * 10 * leaked)
                self.assertLessEqual(tenfold.mappings, once.mappings + MORE_MAPPINGS)

    def test_permanent_blocks_from_the_same_wrapper_pin_little(self):
        for size in self.wrapped_sizes:
            with self.subTest(size=size):
                command = [program("shared_wrapper.c"), str(size), str(WRAPPED_MIB)]
                kept = int(self.call(command, preload(LIBRARY)).stdout)
                self.assertLessEqual(kept, 0.1 * WRAPPED_MIB * MIB)


class Short(Long):
    rounds = {"jq": 300_000}
    wrapped_sizes = [32]


if __name__ == "__main__":
    unittest.main()

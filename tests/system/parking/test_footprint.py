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
from support import process
from support.collector import preload
from support.preloaded import LIBRARY, TESTS, PreloadedTest, program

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


class Long(PreloadedTest):
    rounds = {"jq": 2_000_000, "bash-eval": 300_000, "bash-read": 500_000}
    wrapped_sizes = [16, 32, 200, 1024]

    def leak(self, name, rounds, launcher=()):
        command = [TESTS / "support/programs/leaks", name, str(rounds), *launcher]
        run = process.run(command, timeout_s=600).checked()
        expected = b"null\n" * rounds if name == "jq" else b"%d\n" % rounds
        self.assertTrue(run.stdout == expected, f"wrong output, from {run.stdout[:60]!r}")
        self.assertEqual(run.stderr, "")
        return run

    def watch(self, name, rounds):
        """The footprint towards the end of a run. A median leaves out a batch being written."""
        store, pid_file = self.disk_folder(), self.scratch() / "pid"
        launcher = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', pid_file]
        launcher += process.with_settings(preload(LIBRARY, f"store={store}"), [])
        samples = []
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(self.leak, name, rounds, launcher)
            while wait([job], 0.02).not_done:
                # It may not have started yet, or have just ended.
                with contextlib.suppress(FileNotFoundError, ProcessLookupError, ValueError):
                    samples.append(footprint(int(pid_file.read_text()), store))
        self.assertLessEqual(job.result().peak_mib, PEAK_MIB)
        return Footprint(*map(statistics.median, zip(*samples[-1 - len(samples) // 10:])))

    def test_ten_times_the_input_costs_little_more(self):
        for name, rounds in self.rounds.items():
            with self.subTest(name):
                leaked = (self.leak(name, rounds).peak_mib - self.leak(name, 1).peak_mib) * MIB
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
                kept = int(self.succeed(command, preload(LIBRARY)).stdout)
                self.assertLessEqual(kept, 0.1 * WRAPPED_MIB * MIB)


class Short(Long):
    rounds = {"jq": 300_000}
    wrapped_sizes = [32]


if __name__ == "__main__":
    unittest.main()

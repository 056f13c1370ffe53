"""Leaks in unmodified Debian programs are reclaimed, and the programs print what they should.

CI runs the class Short, with less input.
"""

import unittest

from support import process, workloads
from support.collector import preload
from support.harness import Test
from support.paths import LIBRARY

PEAK_MIB = 24
NOISE_MIB = 2


class Long(Test):
    divisor = 1

    def leak(self, name, rounds, settings):
        return workloads.leak(name, rounds, process.with_settings(settings, []))

    def test_mprotect_cycles_complete(self):
        self.require_barrier("mprotect")
        for name, rounds in workloads.LEAK_ROUNDS.items():
            with self.subTest(name):
                # A later release may have mended its leak, so cycles are also forced by time.
                recording = self.recorded("barrier=mprotect:verify=1:period=100ms")
                self.leak(name, rounds // self.divisor, recording.settings)
                self.assertIsNone(recording.barrier_fault("mprotect"))

    def peak_mib(self, name, options, times):
        rounds = workloads.LEAK_ROUNDS[name] // self.divisor * times
        peak = self.leak(name, rounds, preload(LIBRARY, options)).peak_mib
        self.assertLessEqual(peak, PEAK_MIB)
        return peak

    def test_peak_is_small_and_does_not_grow_with_the_input(self):
        for name in "jq", "bash-eval":
            for options in "mode=collect", "mode=collect:barrier=mprotect":
                with self.subTest(name, options=options):
                    once = self.peak_mib(name, options, 1)
                    self.assertLessEqual(self.peak_mib(name, options, 2), once + NOISE_MIB)

    def test_peak_is_small_under_parking(self):
        """It grows by a share of the store, which parking.footprint bounds."""
        for name in "jq", "bash-eval":
            for options in "", "barrier=mprotect":
                with self.subTest(name, options=options):
                    self.peak_mib(name, options, 2)


class Short(Long):
    divisor = 5


if __name__ == "__main__":
    unittest.main()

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
    parking_options = ["", "barrier=mprotect"]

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

    def check_peak(self, name, options, rounds):
        with self.subTest(name, options=options):
            settings = preload(LIBRARY, options)
            once = self.leak(name, rounds, settings).peak_mib
            twice = self.leak(name, 2 * rounds, settings).peak_mib
            self.assertLessEqual(max(once, twice), PEAK_MIB)
            self.assertLessEqual(twice, once + NOISE_MIB)

    def test_peak_is_small_and_does_not_grow_with_the_input(self):
        for name in "jq", "bash-eval":
            rounds = workloads.LEAK_ROUNDS[name]
            for options in "mode=collect", "mode=collect:barrier=mprotect":
                self.check_peak(name, options, rounds // self.divisor)
            # Parking takes a dozen cycles to reach its steady state.
            for options in self.parking_options:
                self.check_peak(name, options, rounds // min(self.divisor, 2))


class Short(Long):
    divisor = 5
    parking_options = [""]


if __name__ == "__main__":
    unittest.main()

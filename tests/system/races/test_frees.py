"""What stepping one thread cannot show: many that free while the collector sweeps and evicts."""

import unittest

from support.compiler import program
from support.harness import Test

SIZES = 20000, 150000


class FreeRaces(Test):
    def race(self, size, options, settings):
        recording = self.recorded(options)
        command = [program("free_races.c"), str(size)]
        self.assertEqual(self.call(command, recording.settings | settings).stderr, "")
        self.assertEqual((recording.total("false_verdicts"), recording.total("bad_frees")), (0, 0))
        return recording

    def test_visible_lists(self):
        for size in SIZES:
            with self.subTest(size):
                self.race(size, "mode=collect", {})

    def test_hidden_lists(self):
        for size in SIZES:
            with self.subTest(size):
                recording = self.race(size, "", {"CASE_HIDE": "1"})
                self.assertGreater(recording.total("parked_uses"), 0)


if __name__ == "__main__":
    unittest.main()

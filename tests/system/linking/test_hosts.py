"""Where its assumptions about the host do not hold, the library does no harm."""

import unittest

from support import process
from support.collector import preload
from support.compiler import program
from support.harness import Test
from support.paths import LIBRARY


def odd_glibc(oddity):
    return program("odd_glibc.c", f"-D{oddity}", variant=oddity.lower())


class Hosts(Test):
    def test_loaded_with_dlopen(self):
        for scope in ([], ["global"]):
            command = [program("load_plugin.c"), LIBRARY, *scope]
            run = self.call(command, {"GLEANER_OPTIONS": "control=1"})
            self.assertIn("not preloaded", self.one_message(run))

    def test_the_stop_signal_is_the_programs(self):
        run = self.call([odd_glibc("FREE_SIGNAL")], preload(LIBRARY, "min_heap=1M:control=1"))
        self.assertIn("signal 33", self.one_message(run))

    def test_only_reuse_needs_to_read_a_jmp_buf(self):
        command = [odd_glibc("ODD_JMP_BUF")]
        run = self.call(command, preload(LIBRARY, "min_heap=1M:mode=collect"))
        self.assertIn("jmp_buf", self.one_message(run))
        run = process.run(command, preload(LIBRARY, "min_heap=1M"))
        self.assertEqual((run.code, run.stderr), (1, ""))


if __name__ == "__main__":
    unittest.main()

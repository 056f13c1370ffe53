"""The C++ operators replace an allocator's, and never the program's own."""

import unittest

from support.collector import preload
from support.compiler import program, source_of
from support.harness import Test
from support.paths import LIBRARY

COUNTING = source_of("counting_new.cc")
SHARED = ["-shared", "-fPIC"]
BEFORE_JEMALLOC = {"LD_PRELOAD": f"{LIBRARY} libjemalloc.so.2"}


class Operators(Test):
    def assert_quiet(self, command, settings):
        self.assertEqual(self.call(command, settings).stderr, "")

    def test_a_replacement_in_the_program(self):
        binary = program("counted_new.cc", COUNTING, variant="own_new")
        self.assert_quiet([binary], preload(LIBRARY))
        self.assert_quiet([binary], BEFORE_JEMALLOC)

    def test_a_replacement_in_a_library(self):
        library = program(COUNTING, *SHARED, "-Wl,--hash-style=sysv", variant="counting_new.so")
        for binding in ("now", "lazy"):
            flags = library, f"-Wl,-z,{binding}"
            binary = program("counted_new.cc", *flags, variant=f"library_new_{binding}")
            self.assert_quiet([binary], preload(LIBRARY))
            self.assert_quiet([binary], {"LD_PRELOAD": f"{LIBRARY} {library} libjemalloc.so.2"})

    def test_a_replacement_in_the_plugin_of_a_c_program(self):
        plugin = program("counted_new.cc", COUNTING, *SHARED, variant="plugin_new.so")
        self.assert_quiet([program("load_plugin.c"), plugin], preload(LIBRARY))


if __name__ == "__main__":
    unittest.main()

"""The C++ operators replace an allocator's, and never the program's own."""

import json
import unittest
from pathlib import Path

from support import compiler, process
from support.collector import preload
from support.preloaded import BUILD, LIBRARY, TESTS, PreloadedTest, program

COUNTING = str(TESTS / "system/linking/programs/counting_new.cc")
COUNTED = TESTS / "system/linking/programs/counted_new.cc"
OUTPUT = BUILD / "tests/system/linking"
SHARED = ["-shared", "-fPIC"]
BEFORE_JEMALLOC = {"LD_PRELOAD": f"{LIBRARY} libjemalloc.so.2"}
EXIT_LEAKS = 23


class Operators(PreloadedTest):
    def assert_quiet(self, command, settings):
        self.assertEqual(self.succeed(command, settings).stderr, "")

    def test_every_form_and_the_new_handler_beside_jemalloc(self):
        self.assert_quiet([program("compat/cases/new_and_delete_forms.cc")], BEFORE_JEMALLOC)

    def test_a_replacement_in_the_program(self):
        binary = compiler.build(COUNTED, OUTPUT / "own_new", [COUNTING])
        self.assert_quiet([binary], preload(LIBRARY))
        self.assert_quiet([binary], BEFORE_JEMALLOC)

    def test_a_replacement_in_a_library(self):
        flags = [*SHARED, "-Wl,--hash-style=sysv"]
        library = compiler.build(TESTS / COUNTING, OUTPUT / "counting_new.so", flags)
        for binding in ("now", "lazy"):
            flags = [str(library), f"-Wl,-z,{binding}"]
            binary = compiler.build(COUNTED, OUTPUT / f"library_new_{binding}", flags)
            self.assert_quiet([binary], preload(LIBRARY))
            self.assert_quiet([binary], {"LD_PRELOAD": f"{LIBRARY} {library} libjemalloc.so.2"})

    def test_a_replacement_in_the_plugin_of_a_c_program(self):
        plugin = compiler.build(COUNTED, OUTPUT / "plugin_new.so", [COUNTING, *SHARED])
        self.assert_quiet([program("load_plugin.c"), plugin], preload(LIBRARY))

    def test_a_leak_is_blamed_on_the_caller_of_new(self):
        report = self.scratch() / "leaks.json"
        leaky = program("compat/cases/new_with_linked_jemalloc.cc")
        run = process.run([BUILD / "gleaner", "leaks", "--format=json", "-o", report, "--", leaky])
        self.assertEqual(run.code, EXIT_LEAKS, run.stderr)
        top = json.loads(report.read_text())["leaks"][0]["stack"][0]
        self.assertEqual((top["function"], Path(top["file"]).stem), ("main", leaky.name))


if __name__ == "__main__":
    unittest.main()

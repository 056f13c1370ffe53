"""The C++ operators take the place of an allocator's."""

import json
import unittest
from pathlib import Path

from cases import case
from support.harness import Test
from support.paths import LIBRARY

EXIT_LEAKS = 23


class Jemalloc(Test):
    def test_every_form_and_the_new_handler_beside_jemalloc(self):
        settings = {"LD_PRELOAD": f"{LIBRARY} libjemalloc.so.2"}
        self.assertEqual(self.call([case("new_and_delete_forms.cc")], settings).stderr, "")

    def test_a_leak_is_blamed_on_the_caller_of_new(self):
        report = self.folder / "leaks.json"
        leaky = case("new_with_linked_jemalloc.cc")
        self.gleaner("leaks", "--format=json", "-o", report, "--", leaky, status=EXIT_LEAKS)
        top = json.loads(report.read_text())["leaks"][0]["stack"][0]
        self.assertEqual((top["function"], Path(top["file"]).stem), ("main", leaky.name))


if __name__ == "__main__":
    unittest.main()

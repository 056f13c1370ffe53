"""Programs that keep pointers where no scan can see them are unharmed, and fail an audit.

CI runs the class Short, which runs each program in one way and audits two.
"""

import itertools
import unittest

from support.collector import PARKING_BARRIERS, preload
from support.compiler import program, source_of
from support.harness import Test
from support.paths import LIBRARY

HIDDEN = source_of("hidden")
CASES = sorted(path.name for path in HIDDEN.glob("*.c"))
EAGER = "min_heap=1M:growth=10:period=50ms"
MAX_RSS_MIB = 128
EXIT_UNSAFE = 24
FONTS = ["Sans", "Serif", "Monospace", "Sans Bold", "Serif Italic"]


class Long(Test):
    audited = CASES

    def runs(self, names):
        """Each program's name with a barrier and further options."""
        return itertools.product(names, ["auto", *PARKING_BARRIERS], ["", EAGER])

    def settings(self, barrier, options):
        self.require_barrier(barrier)
        return preload(LIBRARY, options if barrier == "auto" else f"barrier={barrier}:{options}")

    def pango_view(self, settings):
        text, image = self.scratch() / "text", self.scratch() / "image.png"
        spans = (
            f'<span font="{FONTS[i % 5]} {6 + i % 37}">Hello wörld αβγ {i}</span>'
            + ("\n" if i % 6 == 5 else " ")
            for i in range(600)
        )
        text.write_text("".join(spans), encoding="utf-8")
        self.call(["pango-view", "-q", "--markup", "-o", image, text], settings)
        return image.read_bytes()

    def swipl(self, settings):
        command = ["swipl", "-q", "-g", "main", "-t", "halt", HIDDEN / "facts.pl"]
        return self.call(command, settings).stdout

    def test_cases_pass(self):
        for case, barrier, options in self.runs(CASES):
            with self.subTest(case, barrier=barrier, options=options):
                command = [program(f"hidden/{case}")]
                run = self.call(command, self.settings(barrier, options))
                self.assertEqual(run.stderr, "")
                self.assertLess(run.peak_mib, MAX_RSS_MIB)

    def test_programs_give_the_same_output(self):
        jobs = {"pango-view": self.pango_view, "swipl": self.swipl}
        expected = {name: job({}) for name, job in jobs.items()}
        for name, barrier, options in self.runs(jobs):
            with self.subTest(name, barrier=barrier, options=options):
                self.assertTrue(jobs[name](self.settings(barrier, options)) == expected[name])

    def test_cases_fail_an_audit(self):
        for case in self.audited:
            with self.subTest(case):
                self.gleaner("audit", "--", program(f"hidden/{case}"), status=EXIT_UNSAFE)


class Short(Long):
    audited = ["far_biased_array.c", "index_spilled_to_a_file.c"]

    def runs(self, names):
        ways = [("auto", ""), *((barrier, EAGER) for barrier in PARKING_BARRIERS)]
        return ((name, *way) for name, way in zip(names, itertools.cycle(ways)))


if __name__ == "__main__":
    unittest.main()

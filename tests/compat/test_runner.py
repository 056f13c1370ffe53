"""The verdicts of `run`, on cases made for the purpose."""

import re
import unittest

from support.harness import Test
from support.paths import LIBRARY, SUITE

CASE = """#include "case.h"
static void *slots[CANARIES];
int main(void) {
    plant_canaries(slots, CANARIES);
    scrub();
    %s;
}
"""
CHURN = "churn(LEAK_BYTES / 4)"
LOSE = f"{CHURN}; check_canaries(slots, CANARIES)"


class Runner(Test):
    def verdicts(self, cases, *flags, status):
        """`cases` has the statements with which each goes on after it has planted canaries."""
        for name, statements in cases.items():
            self.save(CASE % statements, f"cases/{name}.c")
        places = ["--cases=cases", "--build=built", f"--preload={LIBRARY}"]
        self.output = self.call([SUITE / "run", *places, *flags], status=status).stdout
        return dict(re.findall(r"^(\w+) +(ok|FAILED|skipped) ", self.output, re.MULTILINE))

    def control(self, cases, *flags, status):
        return self.verdicts(cases, "--hide", "--options=mode=collect", *flags, status=status)

    def test_a_lost_block_passes_the_control(self):
        cases = {
            "in_the_process": LOSE,
            "in_a_child": f"pid_t p = fork(); if (!p) {{ {LOSE}; }} else CHECK(!wait_status(p))",
        }
        self.assertEqual(self.control(cases, status=0), dict.fromkeys(cases, "ok"))

    def test_any_other_ending_fails_the_control(self):
        cases = {
            "survives": CHURN,
            "crashes": f"{CHURN}; raise(SIGSEGV); {LOSE}",
            "fails_to_set_up": f'CHECK(open("absent", O_RDONLY) >= 0); {LOSE}',
            "exits": "return 3",
            "damages_a_visible_block": "CHECK(canary_intact(memset(canary_new(1), 0, 8), 1))",
            "has_a_child_that_fails": "pid_t p = fork(); CHECK(p && !wait_status(p))",
        }
        self.assertEqual(self.control(cases, status=1), dict.fromkeys(cases, "FAILED"))

    def test_a_timeout_fails_the_control(self):
        verdicts = self.control({"hangs": "for (;;) pause()"}, "--timeout=1", status=1)
        self.assertEqual(verdicts, {"hangs": "FAILED"})

    def test_a_bad_option_fails_the_control_and_is_named(self):
        verdicts = self.control({"loses": LOSE}, "--options=mode=collect:mdoe=1", status=1)
        self.assertEqual(verdicts, {"loses": "FAILED"})
        self.assertIn("mdoe", self.output)

    def test_a_skip_is_no_pass(self):
        self.assertEqual(self.control({"skips": 'skip("why")'}, status=0), {"skips": "skipped"})

    def test_outside_the_control_a_lost_block_fails(self):
        cases = {"keeps": LOSE, "loses": "CHECK_KEPT(false)"}
        for flags in ["--options=mode=collect"], ["--hide"]:
            self.assertEqual(self.verdicts(cases, *flags, status=1),
                             {"keeps": "ok", "loses": "FAILED"})


if __name__ == "__main__":
    unittest.main()

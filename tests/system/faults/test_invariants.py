"""Each invariant that the manual names has a check in the debug build, and the other way round."""

import re
import unittest

from support.harness import Test
from support.paths import SOURCE


def names_in_sources(pattern):
    files = [path for part in ("scan", "preload") for path in (SOURCE / part).rglob("*.[ch]")]
    return {name for path in files for name in re.findall(pattern, path.read_text(), re.MULTILINE)}


class Invariants(Test):
    def test_the_manual_lists_those_that_are_checked(self):
        manual = (SOURCE / "docs" / "architecture.md").read_text()
        listed = set(re.findall(r"^\| `([a-z]+\.[a-z_]+)` \|", manual, re.MULTILINE))
        self.assertIn("barrier.clean", listed)
        self.assertEqual(listed, names_in_sources(r'GL_CHECK\(\s*"([a-z_.]+)"'))

    def test_those_that_headers_state_are_checked(self):
        stated = names_in_sources(r"^ \*   ([a-z]+\.[a-z_]+)  ")
        self.assertIn("barrier.clean", stated)
        self.assertLessEqual(stated, names_in_sources(r'GL_CHECK\(\s*"([a-z_.]+)"'))


if __name__ == "__main__":
    unittest.main()

"""Stacks as the library records them, in code without frame pointers."""

import unittest

from reports import ReportTest, by_size, functions, line_of, lines_in
from support.compiler import program, source_of

SOURCE = source_of("stacks.c")


class StacksTest(ReportTest):
    def leaks(self, *arguments):
        return self.leaks_of(program("stacks.c"), *arguments)["leaks"]

    def assert_passes(self, leak, *names):
        self.assertEqual([name for name in functions(leak) if name in names], list(names))

    def test_every_function_gives_its_line_and_the_requested_size(self):
        leaks = by_size(self.leaks("functions"))
        self.assertEqual(leaks.keys(), {1, 300001, 33, 101, 192, 103, 105, 107, 60, 5000, 900001})
        for size, leak in leaks.items():
            self.assertEqual(lines_in(SOURCE, leak)[0], line_of(SOURCE, int(size)))

    def test_hard_frames(self):
        leaks = by_size(self.leaks("frames"))
        self.assert_passes(leaks[1001], "leak", "with_alloca", "realigned", "frames", "main")
        self.assert_passes(leaks[1002], "leak", "on_signal", "interrupted", "frames", "main")
        self.assert_passes(leaks[1003], "leak", "in_thread")
        self.assert_passes(leaks[1004], "leak", "in_coroutine")
        self.assert_passes(leaks[1005], "leak", "compare", "frames", "main")
        self.assertEqual(functions(leaks[1006]), ["leak"] + ["recurse"] * 47)
        self.assertEqual(functions(leaks[1007]), ["leak", "undescribed"])
        self.assertEqual({size for size in leaks if "truncated" in leaks[size]} - {1004},
                         {1006, 1007})

    def test_remembered_walks_tell_twins_apart(self):
        done = self.gleaner("allocs", "--format=folded", "--by=blocks", "--",
                            program("stacks.c"), "twins")
        self.assertRegex(done.stderr, r"twins;right;leak 20000\n.*twins;left;leak 10000\n")

    def test_unloaded_libraries_keep_their_names(self):
        sizes = {"first": 501, "other": 502}
        first, other = (
            program("plugin.c", f"-DNAME={name}", f"-DSIZE={size}", variant=f"{name}.so")
            for name, size in sizes.items()
        )
        leaks = self.leaks("plugins", first, other, first, first)
        self.assertEqual(sorted((functions(leak)[1], leak["bytes"] / leak["blocks"],
                                 round(leak["blocks"], -1)) for leak in leaks),
                         [("first", 501, 30), ("other", 502, 10)])

    def test_unwinding_takes_no_descriptor(self):
        self.assert_passes(self.leaks("descriptors")[0], "leak", "descriptors", "main")


if __name__ == "__main__":
    unittest.main()

"""An installed copy and the .deb work without the build tree, and the library stands alone."""

import re
import unittest

from harness import BUILD, LIBRARY, SOURCE, Case


class Packages(Case):
    def assert_works(self, prefix):
        gleaner = prefix / "bin" / "gleaner"
        (self.folder / "link").symlink_to(gleaner)
        maps = self.call("./link", "run", "cat", "/proc/self/maps").stdout
        self.assertRegex(maps, re.escape(str(prefix)) + "/lib.*/libgleaner.so")
        self.assertNotIn(str(BUILD), maps)
        done = self.call(SOURCE / "tests/programs/leaks", "bash-eval", "100", gleaner, "leaks",
                         "--", status=23)
        self.assertEqual(done.stdout, "100\n")
        for name in ["include/gleaner.h", "share/man/man1/gleaner.1.gz",
                     "share/bash-completion/completions/gleaner",
                     "share/doc/gleaner/docs/options.md"]:
            self.assertTrue((prefix / name).is_file(), name)

    def test_an_installed_copy_can_move_to_a_path_with_a_space(self):
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.assert_works((self.folder / "first").rename(self.folder / "second place"))

    def test_the_deb(self):
        self.call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (deb,) = self.folder.glob("gleaner_*.deb")
        depends = self.call("dpkg-deb", "--field", deb, "Depends").stdout
        for package in ["libc6", "libdw1", "libjansson4", "libunwind8"]:
            self.assertIn(package, depends)
        self.call("dpkg-deb", "--extract", deb, "root")
        self.assert_works(self.folder / "root" / "usr")

    def test_the_library_needs_only_libc_and_hides_its_insides(self):
        needed = re.findall(r"NEEDED +(\S+)", self.call("objdump", "-p", LIBRARY).stdout)
        self.assertEqual(set(needed) - {"ld-linux-x86-64.so.2"}, {"libc.so.6"})
        exported = self.call("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
        self.assertIn("malloc", exported)
        self.assertEqual([name for name in exported if name.startswith("gl_")], [])


if __name__ == "__main__":
    unittest.main()

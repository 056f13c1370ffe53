"""An installed copy, the .deb and the tarball work without the build tree."""

import re
import unittest

from support import compiler, glibcs, process, workloads
from support.harness import Test
from support.paths import BUILD, LIBRARY


class Packages(Test):
    def assert_works(self, prefix):
        gleaner = prefix / "bin" / "gleaner"
        (self.folder / "link").symlink_to(gleaner)
        maps = self.call(["./link", "run", "cat", "/proc/self/maps"]).stdout
        self.assertRegex(maps, re.escape(str(prefix)) + "/lib.*/libgleaner.so")
        self.assertNotIn(str(BUILD), maps)
        done = self.call([workloads.LEAKS, "bash-eval", "100", gleaner, "leaks",
                         "--"], status=23)
        self.assertEqual(done.stdout, "100\n")
        for name in ["include/gleaner.h", "share/man/man1/gleaner.1.gz",
                     "share/bash-completion/completions/gleaner",
                     "share/doc/gleaner/docs/options.md"]:
            self.assertTrue((prefix / name).is_file(), name)

    def test_an_installed_copy_can_move_to_a_path_with_a_space(self):
        self.call(["cmake", "--install", BUILD, "--prefix", self.folder / "first"])
        self.assert_works((self.folder / "first").rename(self.folder / "second place"))

    def test_the_deb(self):
        self.call(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder])
        (deb,) = self.folder.glob("gleaner_*.deb")
        depends = self.call(["dpkg-deb", "--field", deb, "Depends"]).stdout
        for package in ["libc6", "libdw1", "libjansson4", "libunwind8"]:
            self.assertIn(package, depends)
        self.call(["dpkg-deb", "--extract", deb, "root"])
        self.assert_works(self.folder / "root" / "usr")

    def unpack_tarball(self):
        probe = self.save("void dwfl_end(void *); int main(void) { dwfl_end(0); }", "probe.c")
        libraries = self.call(["pkg-config", "--static", "--libs", "libdw"]).stdout.split()
        link = ["cc", "-static", probe, "-Wl,--start-group", *libraries, "-Wl,--end-group"]
        if "eu_tsearch" in process.run(link).stderr:
            self.skipTest("this distribution's libdw.a lacks some of its own functions")
        self.call(["cmake", "--build", BUILD, "--target", "tarball"])
        (tarball,) = BUILD.glob("gleaner-*.tar.gz")
        self.call(["tar", "-xf", tarball])
        return self.folder / tarball.name.removesuffix(".tar.gz")

    def test_the_tarball_needs_nothing_and_plugs_a_leak_on_the_oldest_glibc(self):
        prefix = self.unpack_tarball()
        gleaner = prefix / "bin" / "gleaner"
        self.assertNotIn("NEEDED", self.call(["objdump", "-p", gleaner]).stdout)
        self.assert_works(prefix)
        try:
            flags = glibcs.flags("2.17")
        except glibcs.Unavailable as error:
            self.skipTest(str(error))
        case = compiler.source_of("hidden/xor_linked_list.c")
        leaky = compiler.build(case, self.folder / "leaky", flags)
        self.assertLess(process.run([gleaner, "run", "--", leaky]).checked().peak_mib, 128)
        report = self.call([gleaner, "leaks", "--", leaky], status=23).stderr
        self.assertRegex(report, r"churn .*case\.h:\d+\n.*main .*xor_linked_list\.c")

    def test_the_library_needs_only_libc_and_hides_its_insides(self):
        needed = re.findall(r"NEEDED +(\S+)", self.call(["objdump", "-p", LIBRARY]).stdout)
        self.assertEqual(set(needed) - {"ld-linux-x86-64.so.2"}, {"libc.so.6"})
        exported = self.call(["nm", "-D", "--defined-only", "-j", LIBRARY]).stdout.split()
        self.assertIn("malloc", exported)
        self.assertEqual([name for name in exported if name.startswith("gl_")], [])


if __name__ == "__main__":
    unittest.main()

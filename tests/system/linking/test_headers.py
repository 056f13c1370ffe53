"""The library and the command compile with the headers of older systems."""

import unittest

from support import compiler, glibcs
from support.harness import Test
from support.paths import BUILD, SOURCE

OTHER_PROJECTS = ["libelf.h", "gelf.h", "dwarf.h", "elfutils", "jansson*.h", "zlib.h", "zconf.h",
                  "protobuf-c", "libiberty", "libunwind*.h"]
DEFINES = ["-D_GNU_SOURCE", '-DGLEANER_VERSION=""', '-DGLEANER_LIBDIR_FROM_BINDIR=""']


class Headers(Test):
    def compile_with(self, version):
        try:
            sysroot = glibcs.sysroot(version)
        except glibcs.Unavailable as error:
            self.skipTest(str(error))
        sources = [path for part in ("scan", "preload", "tools")
                   for path in (SOURCE / part).rglob("*.c")]
        self.call(
            [*compiler.COMPILERS[".c"], "-fsyntax-only", "-Wall", "-Wextra", "-Werror", *DEFINES,
             f"--sysroot={sysroot}", f"-idirafter{glibcs.headers('headers', *OTHER_PROJECTS)}",
             f"-I{SOURCE}", f"-isystem{BUILD}/generated", *sources],
            timeout_s=800)

    def test_2_28(self):
        self.compile_with("2.28")

    def test_2_34(self):
        self.compile_with("2.34")


if __name__ == "__main__":
    unittest.main()

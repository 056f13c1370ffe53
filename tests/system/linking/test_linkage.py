"""What the library needs from the host process, and what it adds to its namespace."""

import re
import unittest

from support.collector import preload
from support.compiler import program
from support.harness import Test
from support.paths import LIBRARY, SOURCE
from support.process import output

MALLOC_FAMILY = {
    *"malloc calloc realloc reallocarray free posix_memalign aligned_alloc memalign".split(),
    *"valloc pvalloc malloc_usable_size malloc_trim mallopt mallinfo mallinfo2".split(),
    *"free_sized free_aligned_sized".split(),
}
# Its own interface, LeakSanitizer's, the C++ operators, and the libraries whose asynchronous I/O it
# must observe.
BEYOND_LIBC = re.compile(r"gleaner_|__lsan_|_Z(nw|na|dl|da)|io_")
SYSTEM_CALL = re.compile(r"gl_sys\(\s*SYS_(\w+)")
NOT_JUDGED = {"pidfd_send_signal"}  # It is made only for the program.


def exports(library):
    lines = output(["nm", "-D", "--defined-only", "--format=posix", library]).splitlines()
    return {line.split()[0].split("@")[0] for line in lines if line.split()[1] != "A"}


def libc_exports():
    return exports(re.search(r"libc\.so\.6 => (\S+)", output(["ldd", LIBRARY]))[1])


class Linkage(Test):
    def test_needs_glibc_alone(self):
        needed = set(re.findall(r"NEEDED\s+(\S+)", output(["objdump", "-p", LIBRARY])))
        self.assertEqual(needed - {"ld-linux-x86-64.so.2"}, {"libc.so.6"})

    def test_needs_no_symbol_version_past_2_17(self):
        references = output(["objdump", "-p", LIBRARY]).partition("Version References")[2]
        versions = set(re.findall(r"GLIBC_(\S+)", references))
        self.assertIn("2.2.5", versions)
        self.assertEqual([v for v in versions if not re.fullmatch(r"2\.(\d\.\d|\d|1[0-7])", v)], [])

    def test_exports_the_whole_malloc_family(self):
        self.assertEqual(MALLOC_FAMILY - exports(LIBRARY), set())

    def test_exports_only_its_interface_and_what_it_interposes(self):
        extra = {name for name in exports(LIBRARY) - libc_exports() if not BEYOND_LIBC.match(name)}
        self.assertEqual(extra - MALLOC_FAMILY, set())

    def test_a_deeply_bound_plugin_reaches_every_wrapper(self):
        names = (exports(LIBRARY) & libc_exports()) - {"cfree"}  # It has no default version.
        names -= {"free_sized", "free_aligned_sized"}  # libc's call free.
        run = self.call([program("deepbind.c"), *names], preload(LIBRARY))
        self.assertEqual(run.stdout, "")

    def test_the_program_can_share_libunwind(self):
        self.call([program("own_libunwind.c")], preload(LIBRARY, "stacks=all"))

    def test_leaves_the_stack_unexecutable(self):
        self.assertRegex(output(["readelf", "-lW", LIBRARY]), r"GNU_STACK.* RW ")

    def test_every_system_call_is_judged_against_seccomp_filters(self):
        sources = [path for part in ("scan", "preload") for path in (SOURCE / part).rglob("*.[ch]")]
        made = {name for path in sources for name in SYSTEM_CALL.findall(path.read_text())}
        judged = set(re.findall(r"CALL\((\w+)", (SOURCE / "scan/os/permits.c").read_text()))
        self.assertEqual(made - judged, NOT_JUDGED)


if __name__ == "__main__":
    unittest.main()

"""What the library needs from the host process, and what it adds to its namespace."""

import re
import subprocess
import unittest

from support.preloaded import LIBRARY

MALLOC_FAMILY = {
    *"malloc calloc realloc reallocarray free posix_memalign aligned_alloc memalign".split(),
    *"valloc pvalloc malloc_usable_size malloc_trim mallopt mallinfo mallinfo2".split(),
}
# Its own interface, LeakSanitizer's, and the libraries whose asynchronous I/O it must observe.
BEYOND_LIBC = re.compile(r"gleaner_|__lsan_|io_")


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def exports(library):
    lines = output("nm", "-D", "--defined-only", "--format=posix", library).splitlines()
    return {line.split()[0].split("@")[0] for line in lines if line.split()[1] != "A"}


class Linkage(unittest.TestCase):
    def test_needs_glibc_alone(self):
        needed = set(re.findall(r"NEEDED\s+(\S+)", output("objdump", "-p", LIBRARY)))
        self.assertEqual(needed - {"ld-linux-x86-64.so.2"}, {"libc.so.6"})

    def test_exports_the_whole_malloc_family(self):
        self.assertEqual(MALLOC_FAMILY - exports(LIBRARY), set())

    def test_exports_only_its_interface_and_what_it_interposes(self):
        libc = re.search(r"libc\.so\.6 => (\S+)", output("ldd", LIBRARY))[1]
        extra = {name for name in exports(LIBRARY) - exports(libc) if not BEYOND_LIBC.match(name)}
        self.assertEqual(extra, set())

    def test_leaves_the_stack_unexecutable(self):
        self.assertRegex(output("readelf", "-lW", LIBRARY), r"GNU_STACK.* RW ")


if __name__ == "__main__":
    unittest.main()

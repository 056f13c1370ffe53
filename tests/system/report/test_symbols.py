"""Names are right, or plainly unknown."""

import functools
import http.server
import os
import re
import shutil
import threading
import unittest

import rawstream as raw
from reports import ReportTest, functions, line_of
from support.compiler import source_of

SOURCE = source_of("probe.c")
NAMES = ["capture", "inner", "outer", "main"]
LINES = [line_of(SOURCE, name) for name in NAMES]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class SymbolsTest(ReportTest):
    def build(self, *flags, **options):
        flags = "-O2", "-g", "-D_GNU_SOURCE=", *flags
        self.binary = self.compile("probe", SOURCE, *flags, **options)

    def probe(self, *flags, **options):
        self.build(*flags, **options)
        numbers = list(map(int, self.call([self.binary]).stdout.split()))
        self.span, self.server, self.addresses = numbers[:3], numbers[3], numbers[4:]
        found = re.search(r"Build ID: (\w+)", self.call(["readelf", "-n", self.binary]).stdout)
        self.build_id = found[1] if found else ""
        status = self.binary.stat()
        self.module = functools.partial(
            raw.module, bytes(self.binary), *self.span, bytes.fromhex(self.build_id),
            identity=(status.st_ino, status.st_size, status.st_mtime_ns))
        self.dump = self.leak_in(self.module())

    def leak_in(self, *modules, generation=0):
        return raw.stream(raw.process(), *modules, raw.stack(1, self.addresses, generation),
                          raw.leak_totals((8, 1)), raw.leak(1, (8, 1)))

    def assert_named(self, report, names=NAMES):
        [leak] = report["leaks"]
        self.assertEqual(functions(leak), names)
        self.assertEqual([frame["line"] for frame in leak["stack"]], LINES)
        self.assertEqual({frame["file"] for frame in leak["stack"]}, {str(SOURCE)})
        self.assertEqual(["inlined" in frame for frame in leak["stack"]], [0, 1, 0, 0])

    def assert_unnamed(self, report):
        [leak] = report["leaks"]
        self.assertEqual([(frame["function"], frame["line"]) for frame in leak["stack"]],
                         [("", 0)] * 3)

    def split_debug_file(self, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.call(["objcopy", "--only-keep-debug", self.binary, path])
        self.call(["strip", self.binary])
        return path

    def test_lines_and_inlined_frames(self):
        for flags in ([], ["-no-pie"], ["-gdwarf-4", "-gz"], ["-flto"], ["-gsplit-dwarf"],
                      ["-Wl,--build-id=none"]):
            with self.subTest(flags):
                self.probe(*flags)
                self.assert_named(self.as_json(self.dump))

    def test_without_the_table_of_address_ranges(self):
        self.probe()
        self.call(["objcopy", "--remove-section=.debug_aranges", self.binary])
        self.assert_named(self.as_json(self.dump))

    def test_cxx_is_demangled(self):
        self.probe(language=".cc")
        self.assert_named(self.as_json(self.dump),
                          ["store::capture()", "inner", "store::outer(int)", "main"])

    def test_symbol_table_alone(self):
        self.probe("-g0")
        self.assertEqual(functions(self.as_json(self.dump)["leaks"][0]),
                         ["capture", "outer", "main"])

    def test_stripped_shows_module_and_offset(self):
        self.probe("-s", "-Wl,--export-dynamic-symbol=_start")
        self.assert_unnamed(self.as_json(self.dump))
        self.assertIn(f"probe+{self.addresses[0] - 1 - self.span[2]:#x}", self.render(self.dump))

    def test_replaced_binary_is_unknown(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            with self.subTest(flags):
                self.probe(*flags)
                self.build("-O0", *flags)
                report = self.as_json(self.dump)
                self.assert_unnamed(report)
                self.assertIn("probe has been replaced", report["warnings"][0])

    def test_fifo_in_place_of_the_binary(self):
        self.probe()
        self.binary.unlink()
        os.mkfifo(self.binary)
        self.assert_unnamed(self.as_json(self.dump))

    def test_debug_file_by_build_id_outlives_the_binary(self):
        self.probe()
        self.split_debug_file(f"debug/.build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug")
        self.binary.unlink()
        self.assert_named(self.as_json(self.dump, "--debug-dir", self.folder / "debug"))

    def test_debug_link(self):
        self.probe()
        debug = self.split_debug_file("probe.debug")
        self.call(["objcopy", f"--add-gnu-debuglink={debug}", self.binary])
        self.assert_named(self.as_json(self.dump))

    def test_debuginfod_only_when_configured(self):
        self.probe()
        self.split_debug_file(f"served/buildid/{self.build_id}/debuginfo")
        handler = functools.partial(QuietHandler, directory=self.folder / "served")
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        self.addCleanup(server.shutdown)
        cache = self.folder / "cache"
        plain = {"DEBUGINFOD_CACHE_PATH": str(cache)}
        configured = {**plain, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
        self.assert_unnamed(self.as_json(self.dump, settings=plain))
        self.assert_named(self.as_json(self.dump, settings=configured))
        shutil.rmtree(cache)
        self.binary.unlink()
        self.assert_named(self.as_json(self.dump, settings=configured))

    def test_an_address_belongs_to_the_module_of_its_generation(self):
        self.probe()
        unloaded = self.module(generations=(1, 2))
        successor = raw.module(b"/nowhere/later.so", *self.span, generations=(2, raw.STILL_LOADED))
        reports = [self.as_json(self.leak_in(unloaded, successor, generation=generation))
                   for generation in range(4)]
        self.assertEqual([report["leaks"][0]["stack"][0]["module"] for report in reports],
                         ["", str(self.binary), "", "/nowhere/later.so"])
        self.assert_named(reports[1])

    def test_own_frames_are_hidden(self):
        self.probe()
        self.addresses = [0x1010, *self.addresses, 0x1020]
        own = raw.module(b"/lib/libgleaner.so", 0x1000, 0x2000, 0x1000, flags=raw.GLEANER)
        self.assert_named(self.as_json(self.leak_in(self.module(), own)))

    def test_path_from_a_global(self):
        self.probe()
        dump = raw.stream(
            raw.process(), self.module(), raw.heap_totals((64, 2)), raw.site(1, (64, 2)),
            raw.step(raw.DATA, address=self.server + 8), raw.step(raw.BLOCK, number=1, size=16),
            raw.stack(1, self.addresses[2:]))
        self.assertEqual(self.as_json(dump)["sites"][0]["held_by"],
                         ["g_server+8", f"16-byte block from main (probe.c:{LINES[3]})"])


if __name__ == "__main__":
    unittest.main()

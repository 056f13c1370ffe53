"""Names are right, or plainly unknown."""

import functools
import glob
import http.server
import json
import os
import re
import shutil
import struct
import threading
import unittest

import rawstream as raw
from reports import ReportTest, functions, line_of
from support.compiler import source_of
from support.paths import GLEANER

SOURCE = source_of("probe.c")
NAMES = ["capture", "inner", "outer", "main"]
LINES = [line_of(SOURCE, name) for name in NAMES]
LIBRARY_SOURCE = """#include <stdlib.h>
static void *{0}_library(void) {{ return malloc(40); }}
void *entry(void) {{ return {0}_library(); }}
"""
PROGRAM_SOURCE = """#include <stdlib.h>
#include <unistd.h>
void *entry(void), *kept;
static void {0}_program(void) {{ kept = entry(); }}
int main(void) {{ {0}_program(); write(1, "ready\\n", 6); return pause(); }}
"""
PLAIN, TEXT, POINTING, OBJECT = range(1, 5)


def shape(number, form, size, pointer=0, holder=0, type_name=b"", bound=False, contents=b""):
    tail = struct.pack("<QQIHBB", pointer, size, holder, len(type_name), form, bound)
    fixed = struct.pack("<IIII", number, raw.STILL_LOADED, 2, 0)
    return raw.record(raw.STACK, fixed, tail + type_name + contents)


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

    def tree_path(self):
        return f"debug/.build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug"

    def assert_named_or_excused(self, report, excuse):
        """What can be read depends on the version of libdw."""
        if report["warnings"]:
            [warning] = report["warnings"]
            self.assertRegex(warning, f"^{self.binary} {excuse}")
        else:
            self.assert_named(report)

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
        self.split_debug_file(self.tree_path())
        self.binary.unlink()
        self.assert_named(self.as_json(self.dump, "--debug-dir", self.folder / "debug"))

    def test_saved_json_gets_its_names_later(self):
        self.probe()
        self.split_debug_file(self.tree_path())
        self.binary.unlink()
        for dump in self.dump, self.held_by_a_global():
            saved = self.as_json(dump)
            self.assertTrue(saved["warnings"])
            self.assertEqual(self.as_json(saved, "--debug-dir=debug"),
                             self.as_json(dump, "--debug-dir=debug"))
        self.assert_named(self.as_json(self.as_json(self.dump), "--debug-dir=debug"))
        done = self.gleaner("report", "--debug-dir=.", self.save(saved))
        self.assertIn("has no .build-id", self.one_message(done))

    @unittest.skipUnless(shutil.which("dwz"), "needs dwz on PATH")
    def test_the_part_that_dwz_shares_is_found_or_missed_aloud(self):
        installed = "/usr/lib/debug/.dwz/gleaner-test/common.debug"
        for name, place in [(installed, ".dwz/gleaner-test/common.debug"), (installed, None),
                            ("../../elsewhere/common", "elsewhere/common")]:
            with self.subTest(name=name, place=place):
                shutil.rmtree(self.folder / "debug", ignore_errors=True)
                self.probe()
                debug = self.split_debug_file(self.tree_path())
                shutil.copy(debug, self.folder / "twin")
                self.call(["dwz", "-m", "shared", "-M", name, debug, "twin"])
                [warning] = self.as_json(self.dump, "--debug-dir=debug")["warnings"]
                self.assertIn(f"its dwz file {name} is missing", warning)
                notes = self.call(["readelf", "-n", "shared"]).stdout
                self.build_id = re.search(r"Build ID: (\w+)", notes)[1]
                target = self.folder / (f"debug/{place}" if place else self.tree_path())
                os.renames(self.folder / "shared", target)
                report = self.as_json(self.dump, "--debug-dir=debug")
                self.assert_named(report)
                self.assertEqual(report["warnings"], [])

    def test_split_units_are_read_or_missed_aloud(self):
        self.probe("-gdwarf-4", "-gsplit-dwarf")
        [unit] = self.folder.glob("*.dwo")
        self.call(["dwp", "-o", "probe.dwp", unit])
        unit.unlink()
        self.assert_named_or_excused(self.as_json(self.dump), "has no inlined frames.* .dwp")
        (self.folder / "probe.dwp").unlink()
        self.assertIn(".dwo files are missing", self.render(self.dump))

    def test_zstd_sections_are_read_or_missed_aloud(self):
        self.probe()
        self.call(["objcopy", "--compress-debug-sections=zstd", self.binary])
        self.assert_named_or_excused(self.as_json(self.dump), "has no lines.* zstd")
        debug = self.split_debug_file("probe.debug")
        self.call(["objcopy", f"--add-gnu-debuglink={debug}", self.binary])
        self.assert_named_or_excused(self.as_json(self.dump), "has no lines.* zstd")

    def test_files_replaced_under_a_running_process_keep_their_names(self):
        def install(age, flag):
            self.compile("next", LIBRARY_SOURCE.format(age), "-g", "-shared", "-fPIC",
                         flag).replace(self.folder / "libl.so")
            self.compile("next", PROGRAM_SOURCE.format(age), "-g", "-L.", "-ll", flag,
                         f"-Wl,-rpath,{self.folder}").replace(self.folder / "program")

        for flag in "-Wl,--build-id", "-Wl,--build-id=none":
            with self.subTest(flag):
                install("old", flag)
                child = self.start([GLEANER, "run", "--mode=report", "--stacks=all",
                                    self.folder / "program"])
                install("new", flag)
                report = self.look("heap", child)
                mapping = glob.glob(f"/proc/{child.pid}/map_files/*")[0]
                self.assertIn("old_program", json.dumps(report))
                self.assertNotIn("new_", json.dumps([functions(site) for site in report["sites"]]))
                self.assertIn("old_library" if os.access(mapping, os.R_OK) else "Ask as root",
                              json.dumps(report))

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

    def held_by_a_global(self):
        return raw.stream(
            raw.process(), self.module(), raw.heap_totals((64, 2)), raw.site(1, (64, 2)),
            raw.step(raw.DATA, address=self.server + 8), raw.step(raw.BLOCK, number=1, size=16),
            raw.stack(1, self.addresses[2:]))

    def test_path_from_a_global(self):
        self.probe()
        self.assertEqual(self.as_json(self.held_by_a_global())["sites"][0]["held_by"],
                         ["g_server+8", f"16-byte block from main (probe.c:{LINES[3]})"])

    def leak_of_shape(self, *shapes):
        totals = raw.leak_totals((64, 1))
        return raw.stream(raw.process(), self.module(), totals, raw.leak(1, (64, 1)), *shapes)

    def test_shapes_are_put_into_words(self):
        self.probe()
        session = shape(2, OBJECT, 48, 8, type_name=b"*N3net7SessionE")
        for name, record in {
            "net::Session (vtable)": shape(1, OBJECT, 48, 8, type_name=b"N3net7SessionE"),
            "48-byte block pointing to g_server": shape(1, POINTING, 48, self.server),
            "48-byte block pointing into g_server": shape(1, OBJECT, 48, self.server + 8),
            "48-byte block": shape(1, POINTING, 48, 8),
            "64-byte text held by net::Session": shape(1, TEXT, 64, holder=2),
            "64-byte text held by 64-byte text": shape(1, TEXT, 64, holder=1),
            "text of 1 to 2 MiB": shape(1, TEXT, 2**20, bound=True),
            r'8-byte text, like "a\x1b\x22"': shape(1, TEXT, 8, contents=b'a\x1b"\0b'),
            "8-byte block, like 00ff": shape(1, PLAIN, 8, contents=b"\0\xff"),
        }.items():
            (leak,) = self.as_json(self.leak_of_shape(record, session))["leaks"]
            self.assertEqual([frame["function"] for frame in leak["stack"]], [name])

    def test_a_malformed_shape_is_refused(self):
        self.probe()
        whole = shape(1, OBJECT, 48, 8, type_name=b"7Session")
        for tail in whole[24:30], whole[24:-1], whole[24:] + bytes(49):
            saved = self.save(self.leak_of_shape(raw.record(raw.STACK, whole[8:24], tail)))
            self.assertIn("wrong length", self.gleaner("report", saved, status=1).stderr)


if __name__ == "__main__":
    unittest.main()

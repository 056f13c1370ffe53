"""`gleaner doctor`."""

import json
import unittest

from support.compiler import program
from support.harness import Test

LITTER = program("litter.c")
EMPTY_MAIN = "int main(void) { return 0; }"
OWN_MALLOC = "void *malloc(unsigned long size) { static char pool[99999]; return pool; }"


class Doctor(Test):
    def findings(self, *arguments, launcher=(), status=0):
        done = self.gleaner("doctor", "--format=json", *arguments, launcher=launcher, status=status)
        report = json.loads(done.stdout)
        self.assertEqual((report["version"], report["usable"]), (1, status == 0))
        return {each["subject"]: f"{each['status']} {each['detail']}"
                for each in report["findings"]}

    def test_a_barrier_is_called_ok_exactly_when_cycles_use_it(self):
        findings = self.findings()
        for barrier in ["mprotect", "uffd", "snapshot", "none", "optimistic"]:
            self.gleaner("run", f"--barrier={barrier}", "--min_heap=1M", "--stats=stats.json",
                         program("list.c"))
            cycles = json.loads((self.folder / "stats.json").read_text())["cycles_by_barrier"]
            self.assertEqual(findings[barrier].startswith("ok"), cycles[barrier] > 0, barrier)

    def test_only_collecting_is_warned_of(self):
        self.assertRegex(self.findings()["mode"], "^ok park")
        self.assertNotRegex(self.gleaner("doctor").stdout, "audit|hid")
        self.assertRegex(self.findings("--mode=collect")["mode"], "^warning collect.*audit")
        for mode in "collect", "report":
            self.assertNotIn("store", self.findings(f"--mode={mode}", "--store=absent"))

    def test_a_store_is_called_ok_exactly_when_a_program_can_use_it(self):
        (self.folder / "file").touch()
        healths = set()
        for store in "/var/tmp", ".", "/dev/shm", "/proc", "absent", "file":
            with self.subTest(store):
                finding = self.findings(f"--store={store}")["store"]
                self.gleaner("run", f"--store={store}", "--stats=stats.json", LITTER, "32", "leak",
                             "cycles")
                stats = json.loads((self.folder / "stats.json").read_text())
                healths.add(finding.split()[0])
                self.assertEqual(finding.startswith("ok"), stats["store_bytes"] > 0, finding)
                self.assertIn(stats["store_fault"] or "may store", finding)
        self.assertEqual(healths, {"ok", "warning"})

    def test_the_room_in_the_store_is_the_least_of_its_bounds(self):
        self.assertRegex(self.findings()["store"], "^ok /var/tmp: .* may store .*free space")
        self.assertRegex(self.findings("--store_limit=3M")["store"], "^ok .* 3 MiB .*store_limit")
        self.assertRegex(self.findings("--store_limit=0")["store"], "^warning .*store_limit")
        for limit, finding in (2 << 20, "^ok .* 2 MiB"), (4096, "^warning .*raise"):
            launcher = ["prlimit", f"--fsize={limit}"]
            self.assertRegex(self.findings(launcher=launcher)["store"], finding + ".*RLIMIT_FSIZE")

    def test_options_come_from_the_environment_and_then_the_flags(self):
        launcher = ["env", "GLEANER_OPTIONS=mode=report:store=absent"]
        self.assertRegex(self.findings(launcher=launcher)["mode"], "^ok report")
        self.assertRegex(self.findings("--mode=park", launcher=launcher)["store"],
                         "^warning absent: .*store=DIRECTORY")
        findings = self.findings(launcher=["env", "GLEANER_OPTIONS=mode=fast"], status=1)
        self.assertRegex(findings["environment"], "^fatal .*'fast' for mode")

    def test_a_data_limit_rules_out_mprotect(self):
        findings = self.findings(launcher=["prlimit", f"--data={1 << 32}"])
        self.assertRegex(findings["mprotect"], "^warning unavailable: .*RLIMIT_DATA")

    def test_an_ordinary_script_is_fine_and_is_not_run(self):
        text = self.gleaner("doctor", self.executable("script", "#!/bin/sh\ntouch ran\n")).stdout
        self.assertRegex(text, r"preload +ok +/bin/sh can be preloaded")
        self.assertRegex(text, r"allocator +ok")
        self.assertFalse((self.folder / "ran").exists())

    def test_what_cannot_be_preloaded_is_fatal(self):
        static = self.compile("static", EMPTY_MAIN, "-static")
        self.assertRegex(self.findings(static, status=1)["preload"], "^fatal .*statically")
        self.assertRegex(self.findings(b"missing\xff", status=1)["preload"], "^fatal .*not found")

    def test_malloc_in_the_program_is_fatal(self):
        binary = self.compile("own", OWN_MALLOC + EMPTY_MAIN, "-s")
        self.assertRegex(self.findings(binary, status=1)["allocator"], "^fatal .*own malloc")

    def test_an_allocator_in_an_indirect_library_is_found(self):
        linking = ["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN,-rpath-link,."]
        self.compile("libinner.so", OWN_MALLOC, "-shared", "-fPIC")
        self.compile("libouter.so", "", "-shared", *linking, "-linner")
        binary = self.compile("program", EMPTY_MAIN, *linking, "-louter")
        self.assertRegex(self.findings(binary)["allocator"], "^warning .*libinner.so defines")
        self.compile("libinner.so", "void mallocx(void) {}", "-shared", "-fPIC")
        self.assertRegex(self.findings(binary)["allocator"], "^warning .*holds jemalloc")
        (self.folder / "libinner.so").unlink()
        self.assertRegex(self.findings(binary)["libraries"], "libinner.so was not found")

    def test_an_audit_library_is_not_run(self):
        source = '#include <fcntl.h>\nint la_version(int v) { creat("ran", 0600); return v; }'
        library = self.compile("libaudit.so", source, "-shared", "-fPIC")
        binary = self.compile("program", EMPTY_MAIN, f"-Wl,--audit,{library}")
        self.assertRegex(self.findings(binary)["libraries"], "^warning not listed")
        self.assertFalse((self.folder / "ran").exists())


if __name__ == "__main__":
    unittest.main()

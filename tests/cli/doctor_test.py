"""`gleaner doctor`."""

import json
import unittest

from harness import EMPTY_MAIN, GLEANER, PROGRAMS, Case

OWN_MALLOC = "void *malloc(unsigned long size) { static char pool[99999]; return pool; }"


class Doctor(Case):
    def findings(self, *arguments, launcher=(), status=0):
        done = self.call(*launcher, GLEANER, "doctor", "--format=json", *arguments, status=status)
        report = json.loads(done.stdout)
        self.assertEqual((report["version"], report["usable"]), (1, status == 0))
        return {each["subject"]: f"{each['status']} {each['detail']}"
                for each in report["findings"]}

    def test_a_barrier_is_called_ok_exactly_when_cycles_use_it(self):
        findings = self.findings()
        for barrier in ["mprotect", "uffd", "snapshot", "none"]:
            self.gleaner("run", f"--barrier={barrier}", "--min_heap=1M", "--stats=stats.json",
                         PROGRAMS / "list")
            cycles = json.loads((self.folder / "stats.json").read_text())["cycles_by_barrier"]
            self.assertEqual(findings[barrier].startswith("ok"), cycles[barrier] > 0, barrier)

    def test_a_data_limit_rules_out_mprotect(self):
        findings = self.findings(launcher=["prlimit", f"--data={1 << 32}"])
        self.assertRegex(findings["mprotect"], "^warning unavailable: .*RLIMIT_DATA")

    def test_a_seccomp_filter_is_explained(self):
        for refusal in "errno", "kill":
            findings = self.findings(launcher=[PROGRAMS / "deny", refusal])
            self.assertRegex(findings["uffd"], "^warning unavailable: .*seccomp filter")
            self.assertIn("a filter is in force", findings["seccomp"])
            self.assertRegex(findings["none"], "^ok")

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
        program = self.compile("own", OWN_MALLOC + EMPTY_MAIN, "-s")
        self.assertRegex(self.findings(program, status=1)["allocator"], "^fatal .*own malloc")

    def test_an_allocator_in_an_indirect_library_is_found(self):
        linking = ["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN,-rpath-link,."]
        self.compile("libinner.so", OWN_MALLOC, "-shared", "-fPIC")
        self.compile("libouter.so", "", "-shared", *linking, "-linner")
        program = self.compile("program", EMPTY_MAIN, *linking, "-louter")
        self.assertRegex(self.findings(program)["allocator"], "^warning .*libinner.so defines")
        self.compile("libinner.so", "void mallocx(void) {}", "-shared", "-fPIC")
        self.assertRegex(self.findings(program)["allocator"], "^warning .*holds jemalloc")
        (self.folder / "libinner.so").unlink()
        self.assertRegex(self.findings(program)["libraries"], "libinner.so was not found")

    def test_an_audit_library_is_not_run(self):
        source = '#include <fcntl.h>\nint la_version(int v) { creat("ran", 0600); return v; }'
        library = self.compile("libaudit.so", source, "-shared", "-fPIC")
        program = self.compile("program", EMPTY_MAIN, f"-Wl,--audit,{library}")
        self.assertRegex(self.findings(program)["libraries"], "^warning not listed")
        self.assertFalse((self.folder / "ran").exists())


if __name__ == "__main__":
    unittest.main()

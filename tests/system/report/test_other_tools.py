"""LeakSanitizer, valgrind and gleaner end with the same status on the same programs and files."""

import unittest

from reports import ReportTest, functions
from support import process
from support.compiler import COMPILERS, program
from support.paths import GLEANER

LSAN = process.output([*COMPILERS[".c"], "-print-file-name=liblsan.so"]).strip()
LEAKED = 23
OF_OWNERS = {"map", "mixed", "adopted", "family", "array"}


def playing(scene):
    return [program("owners.cc" if scene in OF_OWNERS else "known.c"), scene]


def block(*lines, kind="Memcheck:Leak"):
    return "\n".join(["{", "a name", kind, *lines, "}\n"])


class Comparison(ReportTest):
    def under_lsan(self, scene, status, options="", **variables):
        settings = variables | {"LD_PRELOAD": LSAN,
                                "LSAN_OPTIONS": f"fast_unwind_on_malloc=0:{options}"}
        self.assertNotIn("failed to", self.call(playing(scene), settings, status).stderr)

    def under_valgrind(self, scene, status, *flags):
        self.call(["valgrind", "-q", "--leak-check=full", f"--error-exitcode={LEAKED}",
                   "--undef-value-errors=no", *flags, *playing(scene)], status=status)

    def under_gleaner(self, scene, status, *flags, **variables):
        return self.gleaner("leaks", *flags, "--", *playing(scene), settings=variables,
                            status=status)

    def written(self, scene, syntax):
        self.under_gleaner(scene, LEAKED, f"--format={syntax}", "-o", syntax)
        self.under_gleaner(scene, 0, f"--suppressions={syntax}")
        return syntax


class LeakSanitizerTest(Comparison):
    def test_patterns(self):
        cases = {
            ("array", 0): ["Pool<int>::grow", "app::*::grow", "operator new", "operator new[]",
                           "programs/owners.cc", "^main$"],
            ("array", LEAKED): ["libstdc++", "elsewhere", "^grow"],
            ("calloc", 0): ["^by_calloc$", "*interceptor"],
            ("calloc", LEAKED): ["malloc$"],
            ("map", 0): ["make_config", "fill"],
            ("mixed", LEAKED): ["fill"],
            ("family", 0): ["make_child"],
        }
        for (scene, status), patterns in cases.items():
            for pattern in patterns:
                with self.subTest(scene, pattern=pattern):
                    path = self.save(f"# why\r\n\n  leak:{pattern}  \r\n")
                    self.under_lsan(scene, status, f"suppressions={path}")
                    self.under_gleaner(scene, status, f"--suppressions={path}")

    def test_options_and_hooks(self):
        self.save("leak:by_malloc\n", "a b.supp")
        cases = [
            ("malloc", 0, "verbosity=0,suppressions='a b.supp' report_objects=1", {}),
            ("calloc", LEAKED, 'suppressions="a b.supp"', {}),
            ("malloc", 0, "detect_leaks=false", {}),
            ("malloc", 0, "leak_check_at_exit=0", {}),
            ("checks_after", LEAKED, "leak_check_at_exit=0", {}),
            ("malloc", 7, "exitcode=7", {"OPTIONS": "exitcode=8"}),
            ("malloc", 8, "", {"OPTIONS": "exitcode=8"}),
            ("malloc", 0, "exitcode=0", {}),
            ("malloc", 0, "", {"SUPPRESSIONS": "# padding\n" * 500 + "leak:by_malloc\n"}),
            ("calloc", LEAKED, "", {"SUPPRESSIONS": "leak:by_malloc\n"}),
            ("turns_off", 0, "", {}),
            ("checks_before", 0, "", {}),
            ("has_a_root_region", 0, "", {}),
            ("drops_a_root_region", LEAKED, "", {}),
        ]
        for scene, status, options, variables in cases:
            with self.subTest(scene, options=options):
                self.under_lsan(scene, status, options, **variables)
                self.under_gleaner(scene, status, LSAN_OPTIONS=options, **variables)

    def test_a_check_that_is_off_says_so(self):
        done = self.under_gleaner("turns_off", 0)
        self.assertIn("was not checked, because of __lsan_is_turned_off", done.stderr)
        self.under_gleaner("turns_off", 0, "--format=json", "-o", "saved")
        self.assertIn("<skipped/>", self.render(self.folder / "saved", "--format=junit"))
        self.under_gleaner("turns_off", LEAKED, "--ignore-lsan")

    def test_a_recoverable_check_heeds_suppressions(self):
        for pattern, status, answer in ("by_malloc", 0, "0\n"), ("by_calloc", LEAKED, "1\n"):
            options = f"suppressions={self.save(f'leak:{pattern}')}"
            done = self.under_gleaner("checks_and_tells", status, LSAN_OPTIONS=options)
            self.assertEqual(done.stdout, answer)

    def test_a_bad_file_is_named(self):
        self.save("\nrace:a\n", "bad")
        self.save("#" * 2**21, "large")
        for name, fault in ("bad", "line 2"), ("absent", "No such file"), ("large", "larger than"):
            done = self.under_gleaner("malloc", LEAKED, LSAN_OPTIONS=f"suppressions={name}")
            self.assertIn(f"suppressions of {name} were not used: {fault}", done.stderr)

    def test_what_is_printed(self):
        options = f"max_leaks=1:print_suppressions=0:suppressions={self.save('leak:by_malloc')}"
        text = self.under_gleaner("every_way", LEAKED, LSAN_OPTIONS=options).stderr
        self.assertIn("from 3 more stacks", text)
        self.assertNotIn("Suppressions used", text)

    def test_a_running_process_has_its_own_suppressions(self):
        options = f"LSAN_OPTIONS=detect_leaks=0:suppressions={self.save('leak:by_malloc')}"
        child = self.start(["env", options, GLEANER, "run", "--stacks=all", "--",
                            *playing("waits")])
        [leak] = self.look("leaks", child)["leaks"]
        self.assertEqual((functions(leak)[0], leak["allocators"]), ("by_calloc", ["calloc"]))

    def test_written_suppressions(self):
        for scene in "map", "every_way":
            self.under_lsan(scene, 0, f"suppressions={self.written(scene, 'lsan-supp')}")
        self.under_gleaner("array", LEAKED, "--suppressions=lsan-supp")


class ValgrindTest(Comparison):
    def test_blocks(self):
        other_error = block("write(buf)", "...", "fun:main", kind="Memcheck:Param")
        cases = [
            ("malloc", 0, other_error + block("match-leak-kinds: possible,definite", "fun:malloc",
                                              "...", "fun:by_m?ll*", "...", "obj:*/known")),
            ("malloc", LEAKED, other_error + block("fun:by_malloc") + block("fun:calloc")
             + block("match-leak-kinds: reachable", "fun:malloc") + block("...", "fun:by_m")),
            ("array", 0, block("fun:_Znam", "fun:_ZN3app4PoolIiE4growEi", "src:owners.cc")),
            ("array", LEAKED, block("...", "fun:app::Pool*") + block("...", "obj:*libstdc++*")
             + block("fun:malloc")),
            ("map", 0, block("match-leak-kinds: definite", "fun:_Znwm", "fun:_Z11make_configv")),
        ]
        for scene, status, text in cases:
            with self.subTest(scene, text=text):
                flag = f"--suppressions={self.save(text)}"
                self.under_valgrind(scene, status, flag)
                self.under_gleaner(scene, status, flag)

    def test_what_valgrind_writes(self):
        for scene in "every_way", "family":
            self.under_valgrind(scene, LEAKED, "--gen-suppressions=all", "--log-file=log")
            lines = (self.folder / "log").read_text().splitlines(keepends=True)
            path = self.save("".join(line for line in lines if not line.startswith("==")))
            self.under_gleaner(scene, 0, f"--suppressions={path}")

    def test_written_suppressions(self):
        for scene in "every_way", "family":
            self.under_valgrind(scene, 0, f"--suppressions={self.written(scene, 'valgrind-supp')}")
        self.under_gleaner("map", LEAKED, "--suppressions=valgrind-supp")


if __name__ == "__main__":
    unittest.main()

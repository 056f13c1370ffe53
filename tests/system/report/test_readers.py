"""Raw reports, saved reports and suppression files: good, odd and damaged."""

import json
import struct
import unittest

import rawstream as raw
from reports import FORMATS, ReportTest
from support.paths import FIXTURES

LEAKS = FIXTURES / "leaks-v1.json"


def leaks(*records, total=(0, 0)):
    return raw.stream(raw.process(), raw.leak_totals(total), *records)


def saved(**changes):
    leak = {"bytes": 8, "blocks": 1, "direct": True, "stack": [{"function": "main"}], **changes}
    return {"version": 1, "leaked_bytes": 8, "leaked_blocks": 1, "leaks": [leak]}


class SavedTest(ReportTest):
    """The fixtures stand for files that users have kept. Add to them, and never edit one."""

    def test_version_1_json_keeps_its_content(self):
        for kind in ("leaks", "heap", "allocs"):
            with self.subTest(kind):
                path = FIXTURES / f"{kind}-v1.json"
                self.assertLessEqual(json.loads(path.read_text()).items(),
                                     self.as_json(path).items())

    def test_version_1_dump(self):
        dump = FIXTURES / "dump-v1.raw"
        report = self.as_json(dump)
        self.assertEqual((report["program"], report["leaked_bytes"]), ("server", 4336))
        self.assertEqual([(leak["kind"], leak["bytes"], leak.get("owner"))
                          for leak in report["leaks"]],
                         [("direct", 2400, None), ("indirect", 1600, 0), ("cycle", 240, None),
                          ("reclaimed", 96, None)])
        self.assertEqual(report["leaks"][0]["stack"][0]["offset"], "0x1233")
        self.assertEqual(self.as_json(dump, "--kind=allocs")["young_blocks"], 900)
        self.assertEqual(self.as_json(dump, "--kind=heap")["sites"][0]["held_by"], [
            "epoll registration (7)", "chain of 1,200 48-byte blocks from server+0x1233",
            "(5 more blocks)"])

    def test_version_1_with_its_own_suppressions(self):
        """A pattern, in two pieces, matches the calloc of stack 2, which is on a cycle with 1."""
        dump = FIXTURES / "lsan-v1.raw"
        report = self.as_json(dump)
        self.assertEqual((report["leaked_bytes"], report["suppressions"]),
                         (40, [{"pattern": "*_calloc", "bytes": 30, "blocks": 2}]))
        whole = self.as_json(dump, "--ignore-lsan")
        self.assertEqual(whole["leaked_bytes"], 70)
        self.assertEqual(self.as_json(whole, "--suppressions", self.save("leak:*_calloc", "own")),
                         report)

    def test_version_1_with_blocks_in_use(self):
        """Stacks 1 and 2 are one line, 3 hangs from it, 4 leaks, and 5 was used and then freed."""
        report = self.as_json(FIXTURES / "parked-v1.raw")
        self.assertEqual([(leak["kind"], leak["bytes"]) for leak in report["leaks"]],
                         [("parked", 4000), ("direct", 320)])
        self.assertEqual([report[f"{key}_bytes"] for key in ("leaked", "parked", "in_use")],
                         [4320, 4000, 1400])
        self.assertEqual([(entry["used_bytes"], entry["bytes"], entry.get("owner"))
                          for entry in report["in_use"]],
                         [(500, 0, None), (30, 1100, None), (0, 300, 1), (32, 0, None)])
        self.assertEqual(self.as_json(report), report)
        path = FIXTURES / "parked-v1.json"
        self.assertLessEqual(json.loads(path.read_text()).items(), self.as_json(path).items())

    def test_every_fixture_in_every_format(self):
        for path in FIXTURES.glob("*-v1.*"):
            for name in FORMATS:
                with self.subTest(path.name, format=name):
                    self.render(path, "--format", name, "-o", self.folder / name)
                    self.assertGreater((self.folder / name).stat().st_size, 0)

    def test_only_the_fixed_keys_are_needed(self):
        self.assertIn("Direct leak of 8 bytes in 1 block\n    #0  main", self.render(saved(new=1)))

    def test_as_an_editor_saves_it(self):
        text = "\ufeff" + LEAKS.read_text().replace("\n", "\r\n") + "\r\n"
        self.assertEqual(self.render(text), self.render(LEAKS))

    def test_standard_input(self):
        self.assertEqual(self.gleaner("report", "-", stdin=LEAKS.read_text()).stdout,
                         self.render(LEAKS))

    def test_damage_is_named(self):
        cases = {
            "the file is empty": "",
            "line 1, column 13": '{"version": 1',
            "maximum parsing depth": "[" * 100000,
            "more than 12000000 values": "[" + "0," * 12_000_001,
            'no "version"': "[]",
            "version 2": {**saved(), "version": 2},
            'no "leaks"': {"version": 1},
            '"leaks" must be an array': {**saved(), "leaks": [1]},
            '"leaked_bytes" is missing': {"version": 1, "leaks": []},
            'entry 1: "bytes" must be a whole number': saved(bytes=-1),
            '"blocks" must be a whole number': saved(blocks="1"),
            '"direct" must be true or false': saved(direct=1),
            '"owner" is too large': saved(owner=1),
            '"function" must be a string': saved(stack=[{"function": 3}]),
            "more than 1024 frames": saved(stack=[{}] * 1025),
        }
        for message, content in cases.items():
            with self.subTest(message):
                self.assert_fails(message, "report", self.save(content))

    def test_files_that_cannot_be_read(self):
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(2**40)
        self.assert_fails("limit of 256 MiB", "report", self.folder / "huge")
        self.assert_fails("it holds no report", "report", self.folder)
        self.assert_fails("No such file", "report", self.folder / "absent")
        self.assert_fails("cannot write", "report", LEAKS, "-o", self.folder / "absent" / "out")
        self.assert_fails("No space left", "report", LEAKS, "-o", "/dev/full")


class RawTest(ReportTest):
    def test_equal_stacks_merge_and_the_largest_comes_first(self):
        report = self.as_json(leaks(
            raw.stack(1, [0x11]), raw.stack(2, [0x21]), raw.stack(3, [0x11], generation=1),
            raw.leak(2, (50, 1)), raw.leak(1, (30, 1)), raw.leak(3, (30, 2))))
        self.assertEqual([(leak["bytes"], leak["blocks"]) for leak in report["leaks"]],
                         [(60, 3), (50, 1)])

    def test_a_sampled_source_of_indirect_leaks_is_listed_once(self):
        stacks = [raw.stack(number, [16 * number]) for number in (1, 2, 3)]
        parts = [raw.leak(2, (8, 1), raw.INDIRECT), raw.leak(2, (16, 2), raw.INDIRECT, owner=1)]
        rival = raw.leak(2, (32, 4), raw.INDIRECT, owner=3)
        for sample_bytes, records, blocks in ((512, parts, [3]), (0, parts, [2, 1]),
                                              (512, [*parts, rival], [4, 2, 1])):
            report = self.as_json(raw.stream(raw.process(sample_bytes=sample_bytes),
                                             raw.leak_totals((0, 0)), *stacks, *records))
            self.assertEqual([leak["blocks"] for leak in report["leaks"]], blocks)

    def test_a_later_host_may_add_records_and_fields(self):
        longer = raw.record(raw.LEAK_TOTALS, struct.pack("<QQ", 8, 1).ljust(200, b"\0"))
        shorter = raw.record(raw.LEAK, struct.pack("<IHH3Q", 0, 0, 0, 16, 8, 1))
        text = self.render(raw.stream(raw.process(), raw.record(999, b"a", b"b"), longer, shorter))
        self.assertIn("8 bytes in 1 block\n    (no stack, 16-byte slots)", text)

    def test_an_abandoned_cycle_is_never_no_leaks(self):
        dump = self.save(leaks(raw.error(raw.ABANDONED, b"a thread did not stop")))
        self.assert_fails("abandoned: a thread did not stop", "report", dump)

    def test_truncation_is_noticed(self):
        whole = leaks(raw.leak(0, (8, 1)))
        for length in range(8, len(whole), 8):
            self.assert_fails("cut short", "report", self.save(whole[:length]))

    def test_damage_is_named(self):
        leak = raw.leak(0, (8, 1))
        cases = {
            "version 9": raw.stream(version=9),
            "there is no report": raw.stream(raw.process()),
            "should have 3": leaks(leak).replace(leak, b""),
            "data after its end": leaks() + b"\0",
            "is too large": leaks(struct.pack("<HHI", raw.STACK, 0, 2**31)),
            "stack 7 is missing": leaks(raw.leak(7, (8, 1))),
            "stack 1 comes twice": leaks(raw.stack(1, [1]), raw.stack(1, [2])),
            "wrong length": leaks(raw.stack(1, [1] * 257)),
            "unknown kind": leaks(raw.leak(0, (8, 1), kind=9)),
            "build id": leaks(raw.module(b"/a", 0, 1, 0, b"x" * 33)),
            "more than 64 steps": raw.stream(
                raw.heap_totals((8, 1)), raw.site(0, (8, 1)), *[raw.step(raw.OTHER)] * 65),
        }
        for message, content in cases.items():
            with self.subTest(message):
                self.assert_fails(message, "report", self.save(content))

    def test_a_vast_report_is_folded_and_still_adds_up(self):
        records = [raw.stack(n, [n + 1] + [1] * 249) + raw.leak(n, (n, 1)) for n in range(1, 2101)]
        whole = leaks(*records)[:-8] + struct.pack("<Q", 2 + 2 * len(records))
        lines = self.render(whole, "--format=folded").splitlines()
        self.assertEqual(len(lines), 2001)
        self.assertEqual(lines[-1], f"[no stack] {sum(range(101))}")


class SuppressionsTest(ReportTest):
    def suppress(self, text, source=LEAKS):
        return self.as_json(source, "--suppressions", self.save(text, "lsan.supp"))

    def test_patterns(self):
        frame = {"function": "parse_header", "file": "/src/http.c", "module": "/lib/libweb.so.1"}
        matching = ["se_he", "^parse", "header$", "^parse_header$", "p*_*r", "http.c", "libweb.so",
                    "*", "^*e*e*r$", "^/src/*.c$"]
        others = ["^header", "parse$", "Parse", "header*parse", "parse.header", "^parse$",
                  "header*header$"]
        for pattern in matching + others:
            with self.subTest(pattern):
                report = self.suppress(f"leak:{pattern}", saved(stack=[{}, frame]))
                self.assertEqual(report["leaked_blocks"], int(pattern in others))

    def test_what_hangs_from_a_suppressed_leak_goes_with_it(self):
        report = self.suppress("leak:session_open\nleak:unused\n")
        self.assertEqual([leak["kind"] for leak in report["leaks"]], ["cycle", "direct"])
        self.assertEqual((report["leaked_bytes"], report["leaked_blocks"]), (336, 13))
        self.assertEqual(report["suppressions"],
                         [{"pattern": "session_open", "bytes": 4000, "blocks": 200}])
        self.assertRegex(self.render(report), r"Suppressions used:\n.*\n +200 +4,000 +session_open")

    def test_an_estimate_cannot_hide_the_other_leaks(self):
        source = saved(bytes=100, blocks=9, estimated=True)
        source["leaks"].append({"bytes": 4, "blocks": 1, "direct": True, "stack": []})
        self.assertEqual(self.suppress("leak:main", source)["leaked_bytes"], 4)

    def test_as_people_save_them(self):
        clean = self.suppress("leak:session_open\nleak:pair_up\n")
        self.assertEqual(len(clean["suppressions"]), 2)
        for text in ("\ufeffleak:session_open\r\n\r\n  # why\r\n\tleak: pair_up  ",
                     "leak:session_open\rleak:pair_up\r"):
            self.assertEqual(self.suppress(text), clean)

    def test_valgrind_files_as_people_save_them(self):
        text = (FIXTURES / "valgrind.supp").read_text()
        clean = self.suppress(text)
        self.assertEqual(clean["suppressions"],
                         [{"pattern": "open sessions", "bytes": 4000, "blocks": 200}])
        for changed in ("\ufeff" + text.replace("\n", " \r\n\r\n"), text.strip(),
                        text.replace("   ", "\t# why\n\t")):
            self.assertEqual(self.suppress(changed), clean)

    def test_every_file_counts(self):
        report = self.as_json(LEAKS, "--suppressions", FIXTURES / "valgrind.supp",
                              "--suppressions", self.save("leak:pair_up"))
        self.assertEqual([use["pattern"] for use in report["suppressions"]],
                         ["open sessions", "pair_up"])

    def test_faults_are_named(self):
        start = "{\nname\nMemcheck:Leak\n"
        cases = {
            "line 1: this '{' has no '}'": start + "fun:a",
            "line 4: the suppression before this one has no '}'": start + start,
            "line 3: expected a tool and a kind": "{\nMemcheck:Leak\nfun:a\n}",
            "line 4: expected 'fun:', 'obj:', 'src:', '...' or '}', not 'fn:a'": start + "fn:a\n}",
            "line 4: unknown kind of leak 'sure'": start + "match-leak-kinds: sure\nfun:a\n}",
            "line 5: a suppression needs": start + "...\n}",
            "more than 500 frames": start + "fun:a\n" * 501,
            "line 3: expected 'leak:PATTERN' or '{', not 'race:\\x1b'": "# a\r\n\r\nrace:\x1b",
            "line 1: the pattern is empty": "leak: ",
            "UTF-16": "leak:a".encode("utf-16"),
            "more than 4096 patterns": "leak:a\n" * 4097,
            "limit of 1 MiB": "#" * (2**20 + 1),
        }
        for message, text in cases.items():
            with self.subTest(message):
                self.assert_fails(message, "report", "--suppressions", self.save(text), LEAKS,
                                  status=2)


if __name__ == "__main__":
    unittest.main()

"""Each format is opened by the program that users open it with."""

import os
import re
import unittest

import rawstream as raw
from reports import ReportTest
from support import browser
from support.paths import FIXTURES

LEAKS, HEAP, ALLOCS = (FIXTURES / f"{kind}-v1.json" for kind in ("leaks", "heap", "allocs"))
PARKED = FIXTURES / "parked-v1.json"
HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='run'\">\x1b[2J;\n%s\u00e9 9"


def hostile_report():
    frame = dict.fromkeys(("function", "file", "module"), HOSTILE) | {"line": 1}
    site = {"bytes": 8, "blocks": 1, "stack": [frame], "held_by": [HOSTILE]}
    return {"version": 1, "program": HOSTILE, "live_bytes": 8, "warnings": [HOSTILE],
            "sites": [site]}


def hostile_use():
    [site] = hostile_report()["sites"]
    return {"version": 1, "leaked_bytes": 0, "leaked_blocks": 0, "leaks": [],
            "in_use": [site | {"used_bytes": 8, "used_blocks": 1}]}


class TextTest(ReportTest):
    def test_leaks(self):
        text = self.render(LEAKS, "--unfold")
        self.assertTrue(text.startswith("server (pid 4242) leaked 4,336 bytes in 213 blocks\n"))
        self.assertEqual(re.findall(r"^\w+ (?:leak|cycle) of .*", text, re.MULTILINE), [
            "Direct leak of 2,400 bytes in 100 blocks (+1,200 bytes, +50 blocks)",
            "Indirect leak of 1,600 bytes in 100 blocks (+800 bytes, +50 blocks)",
            "Leaked cycle of 240 bytes in 10 blocks, estimated (no change)",
            "Direct leak of 96 bytes in 3 blocks (+96 bytes, +3 blocks)"])
        self.assertIn("held by the leak from session_open (session.c:31)", text)
        self.assertIn("rounded up", text)

    def test_a_root_comes_with_what_it_holds(self):
        text = self.render(LEAKS, "--top=1")
        self.assertIn("\nDirect leak of 4,000 bytes in 200 blocks (+2,000 bytes, +100 blocks)\n",
                      text)
        self.assertRegex(text, "allocated 2,400 bytes in 100 blocks, holding\n"
                               " +1,600 bytes in 100 blocks from name_copy ")
        self.assertIn("Not shown: 336 bytes in 13 blocks from 2 more stacks", text)

    def test_parked_blocks_and_those_in_use(self):
        leaks, in_use = self.render(PARKED).split("\nSeen in use\n")
        self.assertIn("no longer in memory: 4,000 bytes in 40 blocks.", leaks)
        self.assertIn("were seen in use: 1,400 bytes in 140 blocks.", leaks)
        self.assertIn("Parked leak of 4,000 bytes in 40 blocks", leaks)
        self.assertIn("pointers that no scan can see", in_use)
        self.assertEqual(re.findall(r"^(?:Used|Held) .*", in_use, re.MULTILINE), [
            "Used 500 bytes in 5 blocks; none is unreachable now",
            "Used 30 bytes in 3 blocks; not counted: 1,100 bytes in 110 blocks",
            "Held by blocks in use: 300 bytes in 30 blocks",
            "Used 32 bytes in 1 block; without a stack, any that remain still count as leaks"])
        folded = self.render(PARKED, "--format=folded").splitlines()
        self.assertEqual([line.split()[-1] for line in folded if line.startswith("[seen in use")],
                         ["0", "1100", "300", "0"])
        self.assertNotRegex(self.render(hostile_use()), "\x1b|;\n")

    def test_order_and_top(self):
        text = self.render(HEAP, "--by=growth", "--top=1")
        self.assertIn("held by g_server+8 -> 16-byte block from main (main.c:12)\n", text)
        self.assertIn("Not shown: 1,048,576 bytes in 1 block from 1 more stack", text)
        self.assertIn("900 (90%) died young", self.render(ALLOCS, "--by=young", "--top=1"))
        self.assert_fails("does not apply", "report", "--by=young", HEAP, status=2)
        self.assert_fails("has no trace form", "report", "--format=trace", HEAP)

    def test_folded(self):
        self.assertEqual(self.render(LEAKS, "--format=folded", "--by=blocks").splitlines(), [
            "main;serve;session_open;xmalloc 100", "main;serve;name_copy;xmalloc 100",
            "main;pair_up;xmalloc 10", "[no stack, 32-byte slots] 3"])

    def test_hostile_names_stay_text(self):
        self.assertEqual(self.as_json(hostile_report())["program"], HOSTILE)
        self.assertNotRegex(self.render(hostile_report()), "\x1b|;\n")
        self.assertRegex(self.render(hostile_report(), "--format=folded"), r"\A[^;\n\x1b]+ 8\n\Z")

    def test_bytes_that_are_not_utf8(self):
        dump = raw.stream(raw.process(b"caf\xe9"), raw.leak_totals((0, 0)))
        self.assertEqual(self.as_json(dump)["program"], "caf\\xe9")

    def test_a_program_name_cannot_steer_the_output_file(self):
        self.render(hostile_report() | {"program": "../x"}, "-o", self.folder / "%e.txt")
        self.assertTrue((self.folder / ".._x.txt").exists())


class PprofTest(ReportTest):
    def pprof(self, sources, *flags):
        profiles = [self.folder / f"{index}.pb.gz" for index in range(len(sources))]
        for source, profile in zip(sources, profiles):
            self.render(source, "--format=pprof", "-o", profile)
        bare = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={self.folder}"]
        done = self.call([*bare, "go", "tool", "pprof", *flags, *profiles])
        self.assertEqual(done.stderr, "")
        return done.stdout

    def test_opens_without_the_binary(self):
        top = self.pprof([LEAKS], "-top", "-lines", "-unit=B")
        self.assertIn("Type: leaked_space", top)
        self.assertIn("of 4336B total", top)
        self.assertRegex(top, r"2400B .* session_open /src/session.c:31")
        self.assertRegex(self.pprof([LEAKS], "-top", "-unit=B", "-tagfocus=kind=cycle"),
                         "accounting for 240B")

    def test_the_users_function_is_charged(self):
        stack = [{"function": "operator new(unsigned long)"},
                 {"function": "grow", "file": "/usr/include/c++/12/vector", "line": 1},
                 {"function": "add_user"}]
        site = {"bytes": 8, "blocks": 1, "stack": stack}
        report = {"version": 1, "live_bytes": 8, "sites": [site]}
        top = self.pprof([report], "-top", "-unit=B")
        self.assertRegex(top, r"cum%\n +8B +100% .* add_user\n\Z")

    def test_blocks_in_use_are_comments(self):
        self.assertRegex(self.pprof([PARKED], "-top", "-unit=B", "-tagfocus=kind=parked"),
                         "accounting for 4000B, .* of 4320B total")
        self.assertIn("not counted: 1,100 bytes in 110 blocks: unknown code at 0xfff",
                      self.pprof([PARKED], "-comments"))
        self.assertNotIn("\x1b", self.pprof([hostile_use()], "-comments"))

    def test_other_columns(self):
        self.assertRegex(self.pprof([HEAP], "-top", "-unit=B", "-sample_index=growth_space"),
                         r"64000B .* cache_put")
        self.assertRegex(self.pprof([ALLOCS], "-top", "-sample_index=young_objects"),
                         r"900 .* format_line")

    def test_a_fleet_merges_with_first_and_empty_reports(self):
        healthy = {"version": 1, "leaked_bytes": 0, "leaked_blocks": 0, "leaks": []}
        self.assertIn("of 8672B total", self.pprof([LEAKS, healthy, LEAKS], "-top", "-unit=B"))

    def test_hostile_names_stay_text(self):
        dump = self.pprof([hostile_report()], "-raw")
        self.assertIn("\\x1b[2J", dump)
        self.assertNotIn("\x1b", dump)


@browser.needed
class PageTest(ReportTest):
    DRIVER = """
        const named = (selector, text) => all(selector).find((node) => node.textContent === text);
        const share = (name) => named("#flame button", name)?.style.width;
        const seen = [];
        %s
        return seen;"""

    def browse(self, source, steps):
        page = self.render(source, "--format=html")
        self.assertNotRegex(page, r"https?:")
        return browser.evaluate(page, self.DRIVER % steps)

    def test_sort_zoom_and_filter(self):
        seen = self.browse(LEAKS, """
            seen.push(texts("details p")[0].slice(0, 20), texts("td:first-child"));
            named("th button", "Bytes").click();
            seen.push(texts("td:first-child"));
            seen.push(Math.round(parseFloat(share("session_open"))));
            named("#flame button", "serve").click();
            seen.push(share("session_open"), share("pair_up"));
            all("#filter")[0].value = "PAIR.c";
            all("#filter")[0].dispatchEvent(new Event("input"));
            seen.push(texts("summary"), share("pair_up"));""")
        sizes = ["4,000", "about 240", "96"]
        self.assertEqual(seen, ["holds 1,600 bytes in", sizes, sizes[::-1], 55, "60%", None,
                                ["pair_up (pair.c:9)"], "100%"])

    def test_blocks_in_use_have_a_section(self):
        seen = self.browse(hostile_use(), """
            seen.push(all("#report")[0].hidden, all("#in-use")[0].hidden, all("img").length,
                      texts("#in-use td.title"), texts("#in-use summary")[0].slice(0, 9));""")
        title = "Used 8 bytes in 1 block; not counted: 8 bytes in 1 block"
        self.assertEqual(seen, [True, False, 0, [title], "</script>"])

    def test_hostile_names_stay_text(self):
        title, images, frames, holders = self.browse(hostile_report(), """
            seen.push(document.title, all("img").length, texts("#flame button"),
                      texts("td.holder"));""")
        self.assertTrue(title.startswith("</script>"))
        self.assertEqual((images, frames, holders), (0, ["all", HOSTILE], [HOSTILE]))


if __name__ == "__main__":
    unittest.main()

"""One bug is one entry, which leads with the user's own code."""

import json
import re
import unittest
from xml.etree import ElementTree

from reports import ReportTest, line_of, lines_in
from support.compiler import program, source_of
from support.paths import FIXTURES

SOURCE = source_of("owners.cc")
LEAKS = FIXTURES / "leaks-v1.json"
HEALTHY = {"version": 1, "program": "fine", "leaked_bytes": 0, "leaked_blocks": 0, "leaks": []}
AWKWARD = "]]><a href=\"x\">&amp;\x1b\uffff[b](c){0}%s\u00e9"


def leaking(*frames):
    leak = {"bytes": 8, "blocks": 1, "direct": True, "stack": list(frames)}
    return {"version": 1, "program": AWKWARD, "leaked_bytes": 8, "leaked_blocks": 1,
            "leaks": [leak], "warnings": [AWKWARD]}


class RootsTest(ReportTest):
    def one_root(self, scene, kind, marker):
        report = self.leaks_of(program("owners.cc"), scene)
        [root] = (leak for leak in report["leaks"] if leak["direct"])
        self.assertEqual((root["kind"], lines_in(SOURCE, root)[0]), (kind, line_of(SOURCE, marker)))
        self.assertEqual({report["leaks"][leak["owner"]] is root for leak in report["leaks"]
                          if leak is not root}, {True})
        return report

    def test_an_object_owns_its_map(self):
        report = self.one_root("map", "direct", "the config")
        text = self.render(report)
        self.assertEqual(re.findall(r"^\w+ (?:leak|cycle) of ([\d,]+)", text, re.MULTILINE),
                         [f"{report['leaked_bytes']:,}"])
        self.assertRegex(text, r" blocks\n +#1 +make_config\(\) ")
        self.assertRegex(text, r"holding\n.* blocks from fill\(Config\*\) \(owners.cc:\d+\)\n")
        self.assertNotIn("std::_Rb_tree", text)
        self.assertIn("std::_Rb_tree", self.render(report, "--unfold"))

    def test_an_object_owns_a_map_that_is_older(self):
        self.one_root("adopted", "direct", "the config")

    def test_a_cycle_of_shared_pointers(self):
        text = self.render(self.one_root("family", "cycle", "the parent"))
        self.assertRegex(text,
                         r" blocks\n +#\d+ +make_family\(\) .*\n +in its call of .*make_shared")


class FoldingTest(ReportTest):
    def shown(self, function):
        return re.search(r"#0  (.*)", self.render(leaking({"function": function})))[1]

    def test_long_names(self):
        string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
        table = f"std::map<{string}, int, std::less<{string} > >"
        names = {
            "Pool<int>::grow(int)": "Pool<int>::grow(int)",
            f"greet({string} const&)": "greet(std::string const&)",
            f"Cache<{table} >::operator<<(Key<int>)": "Cache<...>::operator<<(Key<int>)",
            f"bool operator< <{table}, {table} >(int)": "bool operator< <...>(int)",
            f"Box<{table} >::operator->() const": "Box<...>::operator->() const",
            f"call({', '.join(['unsigned long'] * 9)})": "call(...)",
            "<" + "a" * 70 + " as Trait>::run": "<" + "a" * 70 + " as Trait>::run",
            "open" + "<" * 200: "open" + "<" * 200,
        }
        for name, short in names.items():
            self.assertEqual(self.shown(name), short)

    def test_library_frames(self):
        libc = {"module": "/lib/libc.so.6"}
        stack = [libc | {"function": "strdup"}, {"function": "compare"},
                 {"function": "std::sort", "file": "/usr/include/c++/12/algorithm", "line": 1},
                 {"function": "int std::move<int>()", "symbol": "_ZSt4moveIiEiv"},
                 {"function": "std::vector<int> mine<int>()", "symbol": "_Z4mineIiE"},
                 libc | {"function": "__libc_start_main"}]
        lines = self.render(leaking(*stack)).split("1 block\n")[-1].splitlines()
        self.assertEqual([line.strip() for line in lines],
                         ["#1  compare", "in its call of strdup", "(2 standard-library frames)",
                          "#4  std::vector<int> mine<int>()"])
        self.assertIn("#1  __libc_start_main", self.render(leaking(stack[0], stack[-1])))


class ContinuousIntegrationTest(ReportTest):
    def suite(self, source):
        return ElementTree.fromstring(self.render(source, "--format=junit")).find("testsuite")

    def results(self, source):
        log = json.loads(self.render(source, "--format=sarif"))
        self.assertEqual(log["version"], "2.1.0")
        return log["runs"][0]["results"]

    def test_junit(self):
        suite = self.suite(LEAKS)
        self.assertEqual([suite.get(key) for key in ("name", "tests", "failures")],
                         ["server", "3", "3"])
        case = suite.find("testcase")
        self.assertEqual((case.get("file"), case.get("line")), ("/src/session.c", "31"))
        self.assertEqual(case[0].get("message"), "Direct leak of 4,000 bytes in 200 blocks")
        self.assertIn("from name_copy", case[0].text)
        suite = self.suite(HEALTHY)
        self.assertEqual((suite.get("tests"), suite.get("failures"), len(suite[0])), ("1", "0", 0))

    def test_sarif(self):
        results = self.results(LEAKS)
        self.assertEqual([result["properties"]["bytes"] for result in results], [4000, 240, 96])
        self.assertEqual(results[0]["locations"][0]["physicalLocation"], {
            "artifactLocation": {"uri": "file:///src/session.c"}, "region": {"startLine": 31}})
        self.assertEqual(len(results[0]["stacks"][0]["frames"]), 4)
        self.assertEqual(self.results(HEALTHY), [])

    def test_awkward_names_stay_text(self):
        report = leaking({"function": AWKWARD, "file": "/a b/#\u00e9.c", "line": 1})
        spelled = AWKWARD.replace("\x1b", "\\x1b").replace("\uffff", "\\uffff")
        case = self.suite(report).find("testcase")
        self.assertEqual((case.get("classname"), len(case[0])), (spelled, 0))
        self.assertIn(spelled, case[0].text)
        [result] = self.results(report)
        self.assertIn("\\[b\\](c){{0}}", result["message"]["text"])
        self.assertEqual(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                         "file:///a%20b/%23%C3%A9.c")

    def test_awkward_names_can_be_suppressed(self):
        report = leaking({"function": " a$b@c\n}\nleak:*"})
        for syntax in "lsan-supp", "valgrind-supp":
            path = self.save(self.render(report, f"--format={syntax}"), syntax)
            self.assertEqual(self.as_json(report, "--suppressions", path)["leaks"], [])
            self.assertEqual(self.as_json(LEAKS, "--suppressions", path)["suppressions"], [])

    def test_only_leaks_have_these_formats(self):
        self.assert_fails("has no junit form", "report", "--format=junit",
                          FIXTURES / "heap-v1.json")
        self.assert_fails("bad value 'sarif'", "heap", "--format=sarif", "1", status=2)


if __name__ == "__main__":
    unittest.main()

"""The page of `gleaner pauses --format=html`, in headless Chromium."""

import json
import unittest

from measurements import HOSTILE_NAME, LITTER, MeasureTest, fixture, stall
from support import browser

PROBE = """
const seen = {};
%s
seen.broken = count("svg") > 0 && /NaN|Infinity|undefined/.test(all("main")[0].innerHTML);
return seen;
"""


@browser.needed
class Page(MeasureTest):
    def look(self, document, script):
        """Runs `script` on the page and returns what it put in `seen`."""
        seen = browser.evaluate(self.render(document, "html"), PROBE % script)
        self.assertFalse(seen.pop("broken"))
        return seen

    def test_everything_is_drawn_and_can_be_explored(self):
        report = fixture("pauses")
        seen = self.look(report, """
            seen.parking = /park|evict|store|mode/.test(texts("main"));
            seen.heap = count("#heap polyline");
            seen.marks = count("#phases .mark");
            seen.pauses = count("#stalls circle.pause");
            seen.bars = texts("#histogram rect title").map(text => parseInt(text));
            seen.curve = count("#utilisation circle.pause");

            const chart = all("#heap svg")[0], { left, width } = chart.getBoundingClientRect();
            for (const [type, share] of [["pointerdown", 0.5], ["pointerup", 0.6]])
                chart.dispatchEvent(new PointerEvent(type, { clientX: left + share * width }));
            seen.zoomed = count("#stalls circle.pause");
            all("#heap")[0].dispatchEvent(new MouseEvent("dblclick", { bubbles: true }));
            seen.restored = count("#stalls circle.pause");

            all("select")[0].selectedIndex = 2;
            all("select")[0].dispatchEvent(new Event("change"));
            seen.other = count("#stalls circle.pause");

            all("select")[0].selectedIndex = 0;
            all("select")[0].dispatchEvent(new Event("change"));
        """)
        _, busiest, other = report["processes"]
        self.assertEqual(sum(seen.pop("bars")), report["pause_us"]["count"])
        self.assertLess(seen.pop("zoomed"), len(busiest["pauses"]))
        self.assertEqual(seen, {
            "heap": 3, "marks": len(busiest["cycles"]), "curve": len(report["mmu"]),
            "pauses": len(busiest["pauses"]), "restored": len(busiest["pauses"]),
            "other": len(other["pauses"]), "parking": False,
        })

    def test_parking_is_drawn(self):
        self.gleaner("pauses", "--format=json", "-o", "run.json", LITTER, "32", "leak", "cycles")
        report = json.loads((self.folder / "run.json").read_text())
        seen = self.look(report, """
            seen.evictions = [count("#phases .park"), count("#stalls circle.park")];
            seen.points = all("#parked polyline").map(line => line.points.length);
            seen.figures = texts(".figures div");
        """)
        evictions = report["pauses_by_kind"]["park"]
        self.assertGreater(evictions, 0)
        self.assertEqual(seen["evictions"], [evictions] * 2)
        self.assertEqual(seen["points"], [report["cycles"] + 1] * 2)
        self.assertIn(f"{evictions}pauses for parking", seen["figures"])
        self.assertRegex("\n".join(seen["figures"]), r"\d MiBstore on disk")

    def test_the_longest_stall_leads_and_can_be_zoomed_to(self):
        report = self.measure("--pause=1us", "--barrier=none", "--warmup=1us", LITTER, "16",
                              "leak", "cycles")
        seen = self.look(report, """
            const share = () => all("#phases rect.longest")[0].width.baseVal.value /
                all("#phases svg svg")[0].width.baseVal.value;
            seen.order = all("#lead, .remedy, .figures").slice(0, 2).map(node => node.textContent);
            seen.warmup = count("#phases rect.warmup");
            all("#lead button")[0].click();
            seen.share = share();
        """)
        self.assertRegex(seen["order"][0], r"^Longest stall: [\d.]+ \w+ at [\d.]+ s: ")
        self.assertEqual(seen["order"][1], report["remedies"][0]["text"])
        self.assertEqual(seen["warmup"], 1)
        self.assertAlmostEqual(seen["share"], 2 / 3, delta=0.15)

    def test_text_from_the_program_stays_text(self):
        name = f"</script>{HOSTILE_NAME}"
        report = fixture("pauses") | {"program": name, "options": name, "halted": name}
        report |= {"mode": name, "store_fault": name}
        report["abandoned_by_reason"] = {name: 1}
        longest = stall(0, **{name: 900}) | {"pid": report["processes"][1]["stats"]["pid"]}
        report |= {"longest_stall": longest, "remedies": [{"text": name}]}
        report["processes"][1]["stats"]["longest_stall"] = longest
        report["processes"][1]["stats"]["program"] = name
        report["processes"][1]["cycles"][0]["abandoned"] = name
        seen = self.look(report, """
            seen.elements = [count("img"), count("script")];
            seen.texts = [...texts("h1"), ...texts(".warning"), texts("option")[1],
                          texts(".abandoned title")[0], ...texts("#lead, .remedy, .longest title")];
        """)
        self.assertEqual(seen["elements"], [0, 3])  # the data, the page's script and the probe
        self.assertEqual([name in text for text in seen["texts"]], [True] * 9)

    def test_a_run_without_cycles_gives_advice(self):
        self.gleaner("pauses", "--format=json", "-o", "idle.json", "true")
        report = json.loads((self.folder / "idle.json").read_text())
        seen = self.look(report, 'seen.warnings = texts(".warning");')
        self.assertRegex("".join(seen["warnings"]), "^No cycle ran.*--free=ignore")


if __name__ == "__main__":
    unittest.main()

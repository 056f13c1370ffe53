"""`gleaner report` on measurements that version 1 saved. The fixtures are never regenerated."""

import json
import random
import unittest
from collections import defaultdict

from measurements import HOSTILE_NAME, MeasureTest, fixture, parking, stall, stalled
from support import process
from support.paths import FIXTURES, GLEANER

FORMATS = {
    "stats": ["text", "prometheus"],
    "events": ["text", "trace", "html"],
    "pauses": ["text", "trace", "html"],
    "comparison": ["text"],
}


def places_in(value):
    """Yields (container, key) for everything below `value`."""
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
            yield value, key
            yield from places_in(value[key])


def listing(stats):
    return {"version": 1, "kind": "processes", "processes": [stats]}


class Saved(MeasureTest):
    def test_json_comes_back_unchanged(self):
        for kind in "stats", "pauses", "comparison":
            with self.subTest(kind):
                self.assertEqual(json.loads(self.render(fixture(kind), "json")), fixture(kind))

    def test_text(self):
        for kind in "pauses", "comparison":
            with self.subTest(kind):
                expected = (FIXTURES / f"{kind}-v1.txt").read_text()
                self.assertEqual(self.render(fixture(kind), "text"), expected)

    def test_an_events_file_reads_as_a_run_of_one_process(self):
        events = fixture("events")
        report = json.loads(self.render(events, "json"))
        self.assertEqual(report["processes"], [events])
        self.assertEqual({key: report[key] for key in events["stats"]},
                         events["stats"] | {"kind": "pauses"})

    def test_a_file_from_an_editor_reads_the_same(self):
        path = self.folder / "edited.json"
        text = "\ufeff\n" + json.dumps(fixture("stats"), indent=2) + "\n\n"
        path.write_text(text, newline="\r\n")
        self.assertEqual(self.gleaner("report", path).stdout,
                         self.render(fixture("stats"), "text"))

    def test_metrics_are_in_base_units_and_cumulative(self):
        stats = fixture("stats") | {"program": 'a"\\\n', "limit_bytes": None}
        samples = self.metrics(self.render(stats, "prometheus"))
        labels = rf'pid="{stats["pid"]}",program="a\"\\\n"'
        pauses = stats["pause_us"]
        self.assertEqual(samples[f"gleaner_pause_seconds_sum{{{labels}}}"], pauses["total"] / 1e6)
        self.assertEqual(samples[f'gleaner_pause_seconds_bucket{{{labels},le="+Inf"}}'],
                         pauses["count"])
        self.assertEqual(samples[f'gleaner_pause_seconds_bucket{{{labels},le="0.001"}}'],
                         sum(band["count"] for band in stats["pause_histogram"][:7]))
        self.assertEqual(samples[f"gleaner_live_bytes{{{labels}}}"], stats["live_bytes"])
        self.assertNotIn(f"gleaner_limit_bytes{{{labels}}}", samples)

    def test_nothing_is_said_of_parking_that_was_not_saved(self):
        for kind, form in ("stats", "text"), ("pauses", "text"), ("pauses", "trace"):
            self.assertNotRegex(self.render(fixture(kind), form), "(?i)park|store|evict|mode")
        samples = self.metrics(self.render(fixture("stats"), "prometheus"))
        self.assertNotRegex("".join(samples), "park|store|evict|mode")
        row = self.render(listing(fixture("stats")), "text").splitlines()[1]
        self.assertEqual(row.split()[-4:-1], ["-", "-", "-"])

    def test_parking_in_text(self):
        stats = parking(fixture("stats"))
        self.assertRegex(self.render(stats, "text"),
                         "\nMode +park\n(?s:.*)\n"
                         "Parked +30 MiB, 28 MiB of it evicted, 3 uses seen\n"
                         "Store +29 MiB on disk, 1 of the pauses\nCollector")
        self.assertRegex(self.render(listing(stats), "text"), r" 30 MiB +29 MiB +park  \S+\n")
        stats["store_fault"] = "the disk is full"
        comparison = fixture("comparison")
        comparison["runs"][1]["stats"] = stats
        for document in stats, listing(stats), comparison:
            self.assertRegex(self.render(document, "text"), "n RAM:? +the disk is full")

    def test_parking_in_metrics(self):
        for fault in None, HOSTILE_NAME:
            stats = parking(fixture("stats")) | {"pid": 1, "program": "a", "store_fault": fault}
            samples = self.metrics(self.render(stats, "prometheus"))
            for name, label, value in [
                ("parked_bytes", "", 30 << 20),
                ("evicted_bytes", "", 28 << 20),
                ("store_bytes", "", 29 << 20),
                ("parked_uses_total", "", 3),
                ("store_fault", "", fault is not None),
                ("mode_info", ',mode="park"', 1),
                ("pauses_total", ',kind="park"', 1),
            ]:
                self.assertEqual(samples[f'gleaner_{name}{{pid="1",program="a"{label}}}'], value)

    def test_trace_slices_nest_on_every_track(self):
        report = fixture("pauses")
        overlapping = [{"kind": "assist", "start_ns": n, "total_ns": 5000} for n in (0, 1000, 2000)]
        report["processes"][-1]["delays"][:0] = overlapping
        events = json.loads(self.render(report, "trace"))["traceEvents"]
        self.assertEqual(sum(e["name"] == "pause" for e in events), report["pause_us"]["count"])
        self.assertEqual({e["name"] for e in events if e["ph"] == "C"}, {"heap", "live", "goal"})
        open_ends = defaultdict(list)
        slices = [event for event in events if event["ph"] == "X"]
        for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
            start, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
            ends = open_ends[event["pid"], event["tid"]]
            while ends and ends[-1] <= start:
                ends.pop()
            self.assertTrue(not ends or start + length <= ends[-1], event)
            ends.append(start + length)

    def test_text_from_the_program_cannot_drive_the_terminal(self):
        keys = ["program", "halted", "mode", "store_fault"]
        stats = fixture("stats") | dict.fromkeys(keys, HOSTILE_NAME)
        for document in stats, listing(stats):
            text = self.render(document, "text")
            self.assertIn(r"\x1b[2J%s é", text)
            self.assertNotIn("\x1b", text)

    def test_faults_are_named(self):
        broken = fixture("pauses")
        del broken["processes"][1]["pauses"][0]["total_ns"]
        for document, form, cause in [
            (fixture("stats") | {"version": 2}, "text", "version 2"),
            (fixture("stats") | {"cycles": "many"}, "text", '"cycles"'),
            (fixture("stats"), "html", "text, json, prometheus"),
            (broken, "trace", 'processes[1]: pauses[0]: "total_ns"'),
        ]:
            with self.subTest(cause):
                finished = self.gleaner("report", f"--format={form}", self.save(document), status=1)
                self.assertIn(cause, finished.stderr)
                self.assertEqual(finished.stdout, "")

    def test_running_out_of_memory_is_not_blamed_on_the_file(self):
        path = self.save(fixture("stats") | {"padding": [[]] * 1000000})
        limited = ["prlimit", f"--data={32 << 20}"]
        finished = self.gleaner("report", path, launcher=limited, status=1)
        self.assertEqual(finished.stderr, "gleaner: out of memory\n")

    def test_damage_gives_a_report_or_an_error_but_no_crash(self):
        dice = random.Random(1)
        for _ in range(150):
            kind = dice.choice(list(FORMATS))
            document = parking(fixture(kind)) if kind in ("stats", "pauses") else fixture(kind)
            stats = document.get("stats", document)
            stats |= stalled({}, stall(9, assist=900), stall(9, stop=800))
            for container, key in dice.sample(list(places_in(document)), 4):
                container[key] = dice.choice([None, "", [], {}, -1, 0, 2**63 - 1, 1e308, True])
            form = dice.choice(FORMATS[kind])
            command = [GLEANER, "report", f"--format={form}", self.save(document)]
            finished = process.run(command, timeout_s=20)
            self.assertIn(finished.code, (0, 1), (form, document))
            self.assertEqual(finished.code == 0, finished.stderr == "", finished.stderr)


if __name__ == "__main__":
    unittest.main()

"""One report on several processes."""

import json
import threading
import unittest
import urllib.request
from pathlib import Path

from reports import FORMATS, ReportTest, by_size, line_of, lines_in
from support import browser, process, servers
from support.collector import preload
from support.compiler import program, source_of
from support.harness import needs_root
from support.paths import GLEANER, LIBRARY

EXACT = ["--mode=report", "--stacks=all", "--growth=off", "--period=off"]
NGINX_CONFIG = """daemon off; worker_processes 3; pid nginx.pid; error_log stderr warn; events {{}}
http {{
    access_log off; client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c;
    scgi_temp_path d; uwsgi_temp_path e;
    server {{ listen {address} reuseport; return 200; }}
}}"""


def children_of(pid):
    return [int(child) for tasks in Path(f"/proc/{pid}/task").glob("*/children")
            for child in tasks.read_text().split()]


class CommandTest(ReportTest):
    def setUp(self):
        self.family = program("family.c")

    def test_an_inherited_leak_counts_once(self):
        report = self.leaks_of(self.family, "bequeaths", flags=["--tree"])
        self.assertIn(by_size(report["leaks"])[100]["blocks"], range(54, 61))
        self.assertEqual([row["blocks"] > 8 for row in report["processes"]], [True] * 6)
        self.assertEqual(sum(row["bytes"] for row in report["processes"]), report["leaked_bytes"])
        self.assertEqual(report["processes"][3]["command"], f"{self.family} bequeaths")
        report = self.leaks_of(self.family, "children_drop", flags=["--tree"])
        self.assertIn(report["leaked_blocks"], (9, 10))
        report = self.leaks_of(self.family, "skips_a_generation", flags=["--tree"])
        self.assertIn(report["leaked_blocks"], (9, 10))

    def test_saved_reports_merge_to_the_same(self):
        command = ["--", self.family, "bequeaths"]
        direct = self.leaks_of(*command[1:], flags=["--tree"])["leaked_blocks"]
        stream = self.gleaner("leaks", "--format=json", "-o", "-", *command, status=23).stdout
        self.assertEqual(self.render(stream).count(" leaked "), 6)
        self.assertEqual(self.as_json(stream, "--tree")["leaked_blocks"], direct)
        (self.folder / "dumps").mkdir()
        self.gleaner("run", *EXACT, "--dump=dumps/%p", *command)
        merged = self.as_json(self.folder / "dumps")
        self.assertEqual((merged["leaked_blocks"], len(merged["processes"])), (direct, 6))
        self.assertEqual(self.as_json(merged), merged)
        for form in FORMATS + ("junit", "sarif"):
            self.gleaner("report", f"--format={form}", "-o", form, self.save(stream))

    def test_programs_are_chosen_by_name(self):
        build = ["--", "sh", "-c", '"$0" 5000 >/dev/null; /bin/true; /bin/true; :',
                 program("orders.c")]
        self.gleaner("leaks", "--tree", "--only=ord*", *build, status=23)
        done = self.gleaner("leaks", "--tree", "--except=orders", *build)
        self.assertRegex(done.stderr, r"sh \(pid \d+\) and 2 more processes have no leaks\n"
                                      r"Left out by name: 1 process")
        done = self.gleaner("leaks", "--skip-clean", *build, status=23)
        self.assertNotIn("true (pid", done.stderr)
        report = self.leaks_of(*build[1:], flags=["--tree", "--skip-clean"])
        self.assertEqual((len(report["processes"]), report["clean_processes"]), (2, 2))
        self.assertIn("no process has a name",
                      self.gleaner("leaks", "--only=gcc", *build, status=1).stderr)

    def test_the_other_commands(self):
        def run(command):
            return json.loads(self.gleaner(command, "--tree", "--format=json", "-o", "-", "--",
                                           self.family, "bequeaths").stdout)

        self.assertEqual(by_size(run("allocs")["allocations"])[100]["blocks"], 60)
        stats = run("stats")
        self.assertEqual(len(stats["processes"]), 6)
        self.assertEqual(stats["total"]["heap_bytes"],
                         sum(one["heap_bytes"] for one in stats["processes"]))
        self.assertRegex(self.render(stats), r"bequeaths\n +total ")
        heap = json.loads(self.gleaner("heap", "--format=json", "-o", "-", "--only=family", "--",
                                       self.family, "children_drop").stdout.splitlines()[0])
        self.assertEqual(by_size(heap["sites"])[300]["held_by"][0][:13], "shared_blocks")

    def test_report_reads_the_json_of_every_command(self):
        server = self.start([GLEANER, "run", "--", program("orders.c")])
        for status, command in ((0, ["collect", server.pid]), (0, ["doctor"]),
                                (25, ["audit", "--period=off", "--", "true"])):
            saved = self.folder / "saved.json"
            self.gleaner(command[0], "--format=json", "-o", saved, *command[1:], status=status)
            self.assertEqual(self.as_json(saved), json.loads(saved.read_text()))
            self.assertRegex(self.render(saved), "ran a cycle in|rehearsal +ok|no cycle completed")


class RunningTest(ReportTest):
    def workers(self, count, *launcher):
        return self.start([*launcher, GLEANER, "run", *EXACT, "--", program("family.c"),
                           "has_workers", count])

    def test_nginx(self):
        def command(port, folder):
            config = NGINX_CONFIG.format(address=f"{servers.HOST}:{port}")
            (folder / "nginx.conf").write_text(config)
            return ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]

        settings = preload(LIBRARY, "mode=report:stacks=sampled:growth=off:period=off:control=1")
        settings["LD_PRELOAD"] += f":{program('leaky_accept.c')}"
        client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with servers.serving(command, settings) as server:
            for _ in range(150):
                client.open(f"http://{servers.HOST}:{server.port}/").close()
            text = self.gleaner("leaks", "--tree", server.pid, status=23).stdout
        self.assertRegex(text, r"nginx \(pid \d+\) and 3 more processes leaked ")
        self.assertEqual(text.count("nginx: worker process"), 3)
        line = line_of(source_of("leaky_accept.c"), "the leak")
        self.assertRegex(text, rf"in 3 processes: .*\n +#0 +accept4 .*leaky_accept.c:{line}\n")

    def test_a_pre_forking_cxx_server(self):
        source = source_of("prefork.cc")
        server = self.start([GLEANER, "run", *EXACT, "--", program("prefork.cc")])
        text = self.gleaner("leaks", "--tree", server.pid, status=23).stdout
        entries = text.split("\n\nSummary")[0].split("\n\n")[2:]
        self.assertEqual(len(entries), 5, text)
        for marker, title in {"the graph": "Direct leak", "the cycle": "Leaked cycle",
                              "the mapping": r"1(1[7-9]|20) mappings that nothing points to",
                              "the thread": "120 threads that ended",
                              "the descriptor": "120 descriptors still open"}.items():
            [entry] = [one for one in entries if f"prefork.cc:{line_of(source, marker)}" in one]
            self.assertRegex(entry, rf"\A{title}.*\n +in 3 processes")

        worker = children_of(server.pid)[0]
        heap = json.loads(self.gleaner("heap", "--format=json", worker).stdout)
        resident, parts = process.resident_mib(worker) * 2**20, heap["account"]["parts"]
        self.assertAlmostEqual(sum(parts.values()), resident, delta=0.05 * resident)
        for part, size in ("live", 40 * 2**17), ("anonymous", 80 * 2**18), ("leaked", 40 * 7500):
            self.assertAlmostEqual(parts[part], size, delta=0.2 * size, msg=part)
        self.assertGreater(parts["stacks"], 40 * 8192)
        [mapping] = [one for one in heap["resources"] if one["kind"] == "mapping"]
        self.assertIn(line_of(source, "the mapping"), lines_in(source, mapping))
        self.assertEqual(mapping["resident_bytes"], mapping["blocks"] * 2**18)
        self.assertRegex(self.render(heap), r"\A.*\n(.+\n)*\nResident memory: .*\n.* live blocks")

        blocks = self.save("leak:Session\nleak:Peer\nleak:operator new\n", "blocks.supp")
        self.gleaner("leaks", "--suppressions", blocks, worker)
        self.gleaner("leaks", "--suppressions", blocks, "--strict", worker, status=23)
        self.gleaner("leaks", "--suppressions", self.save("leak:lose_things"), "--strict", worker)

    def test_many_workers_are_cloned_one_at_a_time(self):
        master = self.workers(64)
        workers, counts, done = children_of(master.pid), [], threading.Event()

        def count_clones():
            while not done.is_set():
                counts.append(sum(len(children_of(worker)) for worker in workers))

        watcher = threading.Thread(target=count_clones)
        watcher.start()
        try:
            report = self.look("leaks", master, "--tree")
        finally:
            done.set()
            watcher.join()
        self.assertEqual(len(by_size(report["leaks"])[200]["shares"]), 64)
        self.assertLessEqual(max(counts), 8)  # a sweep over 64 sees several in turn
        self.assertEqual(len(self.look("stats", master, "--tree")["processes"]), 65)

    @needs_root
    def test_other_namespaces(self):
        for kinds in ["--net"], ["--net", "--user", "--map-root-user"]:
            with self.subTest(kinds):
                unshare = ["unshare", *kinds, "--pid", "--fork", "--kill-child", "--mount-proc"]
                if process.run([*unshare, "true"]).code != 0:
                    self.skipTest("namespaces cannot be made here")
                [master] = children_of(self.workers(2, *unshare).pid)
                done = self.gleaner("leaks", "--tree", "--format=json", master, status=23)
                self.assertEqual([row["pid"] for row in json.loads(done.stdout)["processes"]],
                                 [master, *sorted(children_of(master))])
                listed = json.loads(self.gleaner("stats", "--format=json").stdout)["processes"]
                self.assertIn(master, [one["pid"] for one in listed])

    @browser.needed
    def test_the_page_shows_commands_as_text(self):
        awkward = '</script><img src=x onerror="alert(1)"> & \u2028 \U0001f600'
        master = self.start([GLEANER, "run", *EXACT, "--", program("prefork.cc"), awkward])
        page = self.gleaner("heap", "--tree", "--top=0", "--format=html", master.pid).stdout
        seen = browser.evaluate(page, 'return [texts("#tables h2"), texts("#tables td"), '
                                      'count("img"), count("#resource-rows tr")];')
        self.assertRegex(" ".join(seen[0]), "Resident memory: .* Checked processes")
        self.assertEqual(sum(cell.endswith(awkward) for cell in seen[1]), 4)
        self.assertEqual(seen[2:], [0, 3])


if __name__ == "__main__":
    unittest.main()

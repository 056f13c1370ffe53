"""`gleaner pauses --load` on servers."""

import json
import shlex
import signal
import subprocess
import unittest

from measurements import MeasureTest
from support import process, servers
from support.paths import GLEANER

IDLE = ["sleep", "600"]


class Load(MeasureTest):
    def test_each_setting_of_redis_is_loaded_once_it_listens(self):
        port = servers.free_port()
        load = f"redis-benchmark -h {servers.HOST} -p {port} -n 2000 -P 8 -d 2000 -t set --csv"
        late = f"sleep 0.2; exec {shlex.join(servers.redis_command(port, self.folder))}"
        done = self.gleaner("pauses", "--compare=free=ignore", "--min_heap=1M", f"--load={load}",
                            "--format=json", "-o", "out.json", "--", "sh", "-c", late)
        self.assertEqual(done.stdout.count('"SET"'), 2)
        comparison = json.loads((self.folder / "out.json").read_text())
        for run in comparison["runs"]:
            self.assertEqual((run["exit_status"], run["load"]["failure"]), (0, None))
            self.assertGreater(run["load"]["start_us"], 150_000)
            self.assertEqual(run["wall_us"], run["load"]["wall_us"])
        self.assertEqual(comparison["runs"][1]["stats"]["program"], "redis-server")
        self.assertRegex(self.render(comparison, "text"), "^ +load time .* max stall")

    def test_ready_is_polled_and_the_load_keeps_out_of_the_report(self):
        ready = f"echo >>polls; test $(wc -l <polls) -gt 2 && '{GLEANER}' stats $SERVER_PID"
        done = self.gleaner("pauses", f"--ready={ready}", "--load=echo pid $SERVER_PID", "-o", "-",
                            "--format=json", *IDLE)
        report = json.loads(done.stdout)
        self.assertEqual(report["exit_status"], 0)
        self.assertIn(f"pid {report['pid']}\n", done.stderr)

    def test_failures_are_named(self):
        for arguments, cause in [
            (["--load=exit 3", "--ready=true", *IDLE], "the load's exit status was 3"),
            (["--load=exit 3", "--ready=true", "--compare=free=now", *IDLE],
             "glibc: the load's exit status was 3"),
            (["--load=touch ran", "true"], "a daemon must stay in the foreground"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.gleaner("pauses", *arguments, status=1).stderr)
                self.assertFalse((self.folder / "ran").exists())

    def test_an_interruption_ends_the_load_and_the_comparison(self):
        server = ["sh", "-c", "trap 'exit 0' TERM; touch up; while :; do sleep 0.05; done"]
        command = [GLEANER, "pauses", "--compare=barrier", "--ready=test -e up",
                   "--load=echo loading; sleep 600 | sleep 600", *server]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with process.started(command, cwd=self.folder, **pipes) as child:
            self.assertEqual(child.stdout.readline(), b"loading\n")
            child.terminate()
            _, said = child.communicate(timeout=30)  # The load holds the pipes while it lives.
        self.assertEqual(child.returncode, -signal.SIGTERM)
        self.assertNotIn(b"run 2", said)


if __name__ == "__main__":
    unittest.main()

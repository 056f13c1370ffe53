"""Drives puppet.c, which hides groups of blocks and checks them on command."""

import select
import subprocess
import tempfile
from pathlib import Path

import stores
from support import collector, process
from support.compiler import program
from support.harness import Test

PATIENCE_S = 60
MOST = 90  # percent; a stale word or a thread's cache may keep a span in memory


class PuppetTest(Test):
    def setUp(self):
        self.store = self.disk_folder()

    def launch(self, options="", launcher=()):
        self.recording = self.recorded(collector.join_options(f"store={self.store}", options))
        self.log = self.enterContext(tempfile.TemporaryFile("a+"))
        command = process.with_settings(self.recording.settings, [program("puppet.c")])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.child = self.enterContext(
            process.started([*launcher, *command], stderr=self.log, **pipes)
        )

    def logged(self):
        self.log.seek(0)
        return self.log.read()

    def answer(self):
        """The next line, which is empty once every process has gone."""
        ready = select.select([self.child.stdout], [], [], PATIENCE_S)[0]
        self.assertTrue(ready, f"no answer\n{self.logged()}")
        return self.child.stdout.readline()

    def tell(self, *commands):
        """Returns the answer to the last."""
        for command in commands:
            self.child.stdin.write(f"{command}\n".encode())
            answer = self.answer()
            self.assertTrue(answer, f"it ended on '{command}'\n{self.logged()}")
        return int(answer)

    def park(self, group):
        evicted = self.tell(f"hide {group}", "collect", f"evicted {group}")
        self.assertGreaterEqual(evicted, MOST, self.logged())

    def fail_to_park(self, group):
        self.assertEqual(self.tell(f"hide {group}", "collect", f"evicted {group}"), 0)

    def stored_groups(self):
        files = stores.open_files(self.tell("pid"), self.store)
        contents = b"".join(map(Path.read_bytes, files))
        return {group for group in range(4) if b"group %d." % group in contents}

    def finish(self, reason=None):
        """It must exit 0, leave no file, and have said nothing, or one line with `reason`."""
        self.child.stdin.close()
        self.assertEqual(self.answer(), b"")
        self.assertEqual(self.child.wait(PATIENCE_S), 0, self.logged())
        lines = [line for line in self.logged().splitlines() if not line.startswith("calls: ")]
        self.assertEqual(len(lines), 1 if reason else 0, lines)
        if reason:
            self.assertRegex(lines[0], f"^gleaner.*: leaked memory stays in RAM: .*{reason}")
        self.assertEqual(list(self.store.glob("*")), [])

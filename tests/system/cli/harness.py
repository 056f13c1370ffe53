"""What the tests of the `gleaner` command share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GLEANER_BUILD", SOURCE / "build")).resolve()
GLEANER = BUILD / "gleaner"
LIBRARY = BUILD / "libgleaner.so"
PROGRAMS = BUILD / "tests" / "system" / "cli"
EMPTY_MAIN = "int main(void) { return 0; }"


class Case(unittest.TestCase):
    """Runs commands in a directory of its own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="gleaner-cli-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def call(self, *command, status=0, stdin="", **variables):
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | variables, input=stdin,
            capture_output=True, text=True, errors="replace", timeout=100,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def gleaner(self, *arguments, **keywords):
        return self.call(GLEANER, *arguments, **keywords)

    def executable(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755)
        return path

    def compile(self, name, source, *flags):
        self.call("cc", "-o", name, "-x", "c", "-", "-x", "none", *flags, stdin=source)
        return self.folder / name

"""How tools/dev installs packages, with every command that could change the machine mocked."""

import os
import unittest

from support.harness import Test
from support.paths import SOURCE

DEV = SOURCE / "tools" / "dev"
RECORD = '#!/bin/sh\necho "${0##*/} $*" >>"$CALLS"\n'


class Installing(Test):
    def build(self, installed, apt_status=0, status=0):
        for name in ["cmake", "rm", "systemctl"]:
            self.executable(f"bin/{name}", RECORD)
        self.executable("bin/install", RECORD + "cat >/dev/null")
        self.executable("bin/sudo", RECORD + 'exec "$@"')
        self.executable("bin/apt-get", RECORD + f"exit {apt_status}")
        self.executable("bin/dpkg-query", f"#!/bin/sh\ncat <<END\n{installed}\nEND")
        calls = self.folder / "calls"
        calls.write_text("")
        settings = {"CALLS": str(calls), "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        done = self.call([DEV, "build"], settings, status)
        return done.stderr, calls.read_text()

    def test_only_what_is_missing_is_named_and_installed(self):
        said, calls = self.build("installed gcc, \ninstalled pkgconf, pkg-config (= 1), other\n"
                                 "config-files cmake, ")
        (names,) = [line.split()[2:] for line in said.splitlines() if "installing" in line]
        self.assertIn("cmake", names)
        self.assertFalse({"gcc", "pkg-config"} & set(names))
        self.assertRegex(calls, f"(?m)^apt-get install .* {' '.join(names)}$")
        self.assertEqual("sudo" in calls, os.geteuid() != 0)

        said, calls = self.build("\n".join(f"installed {name}, "
                                           for name in [*names, "gcc", "pkg-config"]))
        self.assertNotIn("installing", said)
        self.assertNotIn("apt-get", calls)

    def test_a_failed_install_stops_the_job(self):
        said, calls = self.build("", apt_status=100, status=1)
        self.assertIn("could not install", said)
        self.assertNotIn("cmake -S", calls)

    def test_an_unknown_job_shows_the_usage(self):
        self.assertIn("Usage:", self.call([DEV, "frobnicate"], status=2).stderr)


if __name__ == "__main__":
    unittest.main()

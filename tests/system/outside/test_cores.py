"""Cores from gcore and of processes under gleaner, and files that are no good."""

import gzip
import os
import shutil
import unittest
from pathlib import Path

import inspecting
from inspecting import blocks_by_name
from support.paths import BUILD, GLEANER
from test_heaps import LEAKS, ONLY_THE_KERNEL_HOLDS


class Base(inspecting.Test):
    def under_gleaner(self, *options, library=BUILD / "libgleaner.so"):
        """A server that has leaked 500 times, and the connection to it."""
        path = self.scratch() / "socket"
        settings = [f"LD_PRELOAD={library}", f"GLEANER_OPTIONS={':'.join(options)}"]
        server = self.dumpable("env", *settings, self.program("server.cc"), path, 0)
        client = inspecting.Client(path)
        self.addCleanup(client.close)
        client.repeat(b"l", 500)
        return server, client


class Cores(Base):
    def test_gcore_gives_the_same_leaks(self):
        core = self.gcore(self.settled(self.program("heaps.c")))
        leaks = blocks_by_name(self.report("leaks", "--core", core))
        self.assertEqual(leaks, LEAKS | ONLY_THE_KERNEL_HOLDS)
        live = blocks_by_name(self.report("heap", "--core", core))
        self.assertEqual(live["4008-byte block"], 400)

    def test_blocks_under_gleaner_are_named_without_stacks(self):
        server, _ = self.under_gleaner("mode=report")
        leaks = blocks_by_name(self.report("leaks", "--core", self.kernel_core(server)))
        self.assertAlmostEqual(leaks["Session (vtable)"], 500, delta=5)
        self.assertAlmostEqual(leaks["80-byte text held by Session"], 500, delta=5)

    def test_blocks_under_gleaner_keep_their_stacks(self):
        server, _ = self.under_gleaner("mode=report", "stacks=all")
        report = self.report("leaks", "--core", self.kernel_core(server))
        planted = [
            entry
            for entry in report["leaks"]
            if any(frame["function"] == "leak()" for frame in entry["stack"])
        ]
        self.assertAlmostEqual(sum(entry["blocks"] for entry in planted), 2500, delta=25)
        self.assertIn(65, {entry["bytes"] / entry["blocks"] for entry in planted})  # as requested

    def test_parked_blocks_are_counted(self):
        child = self.dumpable(GLEANER, "run", "--control=1", f"--store={self.disk_folder()}", "--",
                              self.program("litter_and_wait.c"))  # fmt: skip
        for _ in range(4):
            self.gleaner("collect", child.pid)
        live = self.report("leaks", child.pid)
        self.assertIn("parked", {entry["kind"] for entry in live["leaks"]})
        from_core = self.report("leaks", "--core", self.kernel_core(child))
        self.assertAlmostEqual(from_core["leaked_blocks"], live["leaked_blocks"], delta=10)

    def test_another_build_of_gleaner_is_refused(self):
        server, _ = self.under_gleaner("mode=report", library=BUILD / "tests/libgleaner-debug.so")
        self.assertIn("another build of gleaner", self.refusal("--core", self.kernel_core(server)))

    def test_binaries_have_to_match(self):
        program = shutil.copy(self.program("heaps.c"), self.folder / "program")
        child = self.settled(program)
        maps = Path(f"/proc/{child.pid}/maps").read_text()
        libraries = {word for word in maps.split() if ".so" in word}
        core, root = self.kernel_core(child), self.scratch()
        for path in *libraries, program:
            (root / str(path)[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / str(path)[1:])
        shutil.copy(self.program("sleepers.c"), program)
        self.assertRegex(self.refusal("--core", core), "program does not match .* --root=DIR")
        os.remove(program)
        self.assertRegex(self.refusal("--core", core), "cannot open .*program .* --root=DIR")
        sites = self.report("heap", "--core", core, "--root", root)["sites"]
        self.assertIn(["g_biased"], [site["held_by"] for site in sites])

    def test_other_files_are_refused(self):
        core = self.kernel_core(self.settled(self.program("heaps.c"))).read_bytes()
        arm = core[:18] + (183).to_bytes(2, "little") + core[20:]
        for content, message in [
            (b"", "not a core file"),
            (b"some text\n", "not a core file"),
            (GLEANER.read_bytes(), "an ELF file, but not a core"),
            (gzip.compress(core[:9999]), "compressed"),
            (arm, "another architecture"),
            *((core[:size], "truncated") for size in (20, 100, 5000, len(core) - 1)),
        ]:
            self.assertIn(message, self.refusal("--core", self.save(content)))
        os.mkfifo(self.folder / "fifo")
        self.assertIn("regular file", self.refusal("--core", "fifo"))
        self.assertIn("No such file", self.refusal("--core", "absent"))


class InsideMalloc(Base):
    stride = 51  # instructions

    def test_no_false_leak_at_any_instruction(self):
        script = f"""
            break first_step
            run
            set $step = 0
            while $pc != (long)&last_step
                if $step % {self.stride} == 0
                    eval "gcore step.%d", $step
                end
                stepi
                set $step = $step + 1
            end
        """
        command = ["gdb", "-q", "-batch", "-x", self.save(script), self.program("steps.c")]
        self.call(command, timeout_s=600)
        cores, warned = list(self.folder.glob("step.*")), 0
        self.assertGreater(len(cores) * self.stride, 500)
        for core in cores:
            with self.subTest(core.name):
                report = self.report("leaks", "--core", core)
                leaks = blocks_by_name(report)
                self.assertEqual(leaks.keys(), {"88-byte block"})
                self.assertGreaterEqual(leaks["88-byte block"], 495)  # of 500
                warned += len(report["warnings"]) > 1
        print(f"{len(cores)} cores, {warned} with a warning", end=" ", flush=True)


class InsideMallocLong(InsideMalloc):
    stride = 1


class Fuzz(Base):
    rounds = 60

    def fuzz(self, child):
        command = [BUILD / "fuzz_cores", self.rounds, self.kernel_core(child)]
        print(self.call(command, timeout_s=900).stdout.strip(), end=" ", flush=True)

    def small_stacks(self, *command):
        return self.settled("prlimit", "--stack=262144", *command)

    def test_glibc(self):
        self.fuzz(self.small_stacks(self.program("heaps.c")))

    def test_gleaner(self):
        run = [GLEANER, "run", "--mode=report", "--stacks=all", "--"]
        self.fuzz(self.small_stacks(*run, self.program("heaps.c")))


class FuzzLong(Fuzz):
    rounds = 2500


if __name__ == "__main__":
    unittest.main()

"""Under a seccomp filter or in a jail the program lives, and leaks are plugged if they can be."""

import json
import re
import unittest
from pathlib import Path

import profiles
from profiles import KILL, TRAP, answer
from support import process
from support.collector import preload
from support.compiler import program
from support.harness import Test
from support.paths import GLEANER, LIBRARY, SOURCE

PROFILES = [
    profiles.system_service,
    profiles.hardened_service,
    profiles.docker,
    profiles.docker_on_linux_5_8,
]
LEAK_MIB = 64
# Without those that start the program, or that the loader makes.
TRIED_CALL = re.compile(
    r"CALL\((?!name|execve|brk|pread64|arch_prctl)(\w+), (?![^)]*PRESUMED)([^)]*)\)")


def filtered(rules, settings, *command):
    return [program("filtered.c"), *rules, "--", *process.assignments(settings), *command]


def tried_calls():
    """Returns each call's traits."""
    calls = dict(TRIED_CALL.findall((SOURCE / "scan/os/permits.c").read_text()))
    if process.run(filtered(answer("fstat", KILL), {}, "/bin/true")).code != 0:
        del calls["fstat"]  # Some glibcs' loaders make it.
    return calls


class Confined(Test):
    def play(self, scene, rules=None, settings=preload(LIBRARY), leak_mib=LEAK_MIB, launcher=()):
        command = [program("confined.c"), scene, str(leak_mib)]
        if rules is not None:
            command, settings = filtered(rules, settings, *command), {}
        self.folder = self.scratch()
        return self.call([*launcher, *command], settings, may_skip=True, timeout_s=60)

    def assert_plugged(self, run):
        self.assertLess(run.peak_mib, LEAK_MIB * 3 / 4)
        self.assertEqual(run.stderr, "")


class Profiles(Confined):
    def test_memory_is_given_back(self):
        for profile in PROFILES:
            for options in "", "mode=collect":
                with self.subTest(profile.__name__, options=options):
                    self.assert_plugged(self.play("threaded", profile(), preload(LIBRARY, options)))

    def test_the_collector_has_a_thread_without_close_range_and_unshare(self):
        recording = self.recorded("min_heap=1M")
        self.play("plain", profiles.docker_on_linux_5_8(), recording.settings, leak_mib=8)
        self.assertTrue(recording.cycles_by_barrier())
        self.assertNotIn("none", recording.cycles_by_barrier())

    def test_shared_memory_is_not_filled_for_want_of_mincore(self):
        self.assert_plugged(self.play("sparse_shared_memory", profiles.system_service()))

    def test_nor_is_it_where_verdicts_are_exact(self):
        memory = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
        if int(memory["Shmem"]) + int(memory["SwapTotal"]) - int(memory["SwapFree"]) > 2**20:
            self.skipTest("this system has so much shared memory that the mapping might be full")
        recording = self.recorded("mode=collect")
        run = self.play("sparse_shared_memory", profiles.system_service(), recording.settings)
        self.assertLess(run.peak_mib, 2 * LEAK_MIB)
        self.assertIn("without mincore", recording.summaries()[0]["last_abandoned"])

    def test_a_worker_with_neither_pagemap_nor_mincore(self):
        self.assert_plugged(self.play("worker_after_setuid", profiles.system_service()))

    def test_new_threads_leave_registrations_and_locks_alone(self):
        for rules in None, profiles.docker_on_linux_5_8():
            with self.subTest(close_range=rules is None):
                self.assert_plugged(self.play("registrations_and_locks", rules))


class Filters(Confined):
    def test_no_call_kills(self):
        settings = preload(LIBRARY, "min_heap=1M:control=1")
        for call in tried_calls():
            with self.subTest(call):
                self.play("plain", answer(call, KILL), settings, leak_mib=3)

    def test_all_but_the_vital_calls_kill_or_trap(self):
        calls = " ".join(call for call, traits in tried_calls().items() if "VITAL" not in traits)
        for action in KILL, TRAP:
            with self.subTest(action=action):
                self.play("plain", answer(calls, action), leak_mib=16)

    def test_without_a_vital_call_the_collector_says_why_it_left(self):
        self.play("threaded", answer("rt_tgsigqueueinfo", KILL), leak_mib=16)
        recording = self.recorded()
        self.play("threaded", answer("tgkill", KILL), recording.settings, leak_mib=16)
        self.assertIn("seccomp filter", recording.summaries()[0]["halted"])

    def test_a_trial_leaves_no_core(self):
        for call in "prctl", "fadvise64":
            self.play("plain", answer(call, KILL), leak_mib=16,
                      launcher=["prlimit", "--core=unlimited"])
            self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_trial_does_not_use_up_a_new_pid_namespace(self):
        self.play("new_pid_namespace", answer("fadvise64", KILL), leak_mib=16)
        self.play("inline_pid_namespace", answer("mincore", KILL), leak_mib=16)

    def test_a_filter_that_the_program_installs(self):
        for scene, options in (
            ("own_filter", ""),
            ("inline_filter_first", ""),
            ("inline_filter_on_all_threads", "control=1"),
        ):
            with self.subTest(scene):
                self.assert_plugged(self.play(scene, settings=preload(LIBRARY, options)))

    def test_further_steps_in_a_jail(self):
        for step in "inline_filter_on_all_threads", "own_descriptors", "namespace":
            with self.subTest(step):
                self.assert_plugged(self.play(f"jail_then_{step}"))

    def test_the_proc_of_an_old_kernel(self):
        self.assert_plugged(self.play("proc_without_thread_self"))

    def test_a_child_that_is_forked_in_a_jail_lives(self):
        self.play("child_in_jail", leak_mib=32)

    def test_no_cycle_begins_before_proc_is_open(self):
        recording = self.recorded("barrier=mprotect:period=10ms")
        self.play("children_that_start_late", settings=recording.settings, leak_mib=1)
        for summary in recording.summaries():
            self.assertNotRegex(" ".join(summary["abandoned_by_reason"]), "/proc")


class Doctor(Test):
    def findings(self, rules, status=0):
        run = self.call(filtered(rules, {}, GLEANER, "doctor", "--format=json"), status=status)
        return {each["subject"]: f"{each['status']} {each['detail']}"
                for each in json.loads(run.stdout)["findings"]}

    def test_the_profiles(self):
        for profile in PROFILES:
            with self.subTest(profile.__name__):
                findings = self.findings(profile())
                self.assertRegex(findings["rehearsal"], "^ok .*given back.*barrier=(?!none)")
                self.assertRegex(findings["seccomp"], "^ok a filter is in force")
                service = "service" in profile.__name__
                self.assertEqual("without mincore," in findings["seccomp"], service)
                if not service:
                    self.assertRegex(findings["uffd"], "^warning unavailable: .*seccomp filter")

    def test_a_barrier_that_would_kill(self):
        findings = self.findings(answer("userfaultfd", KILL))
        self.assertRegex(findings["uffd"], "^warning unavailable: .*seccomp filter")

    def test_a_store_that_cannot_be_flushed(self):
        self.assertRegex(self.findings(answer("fdatasync", KILL))["rehearsal"], "^warning .*RAM")

    def test_no_cycle_can_run(self):
        findings = self.findings(answer("rt_tgsigqueueinfo", KILL), status=1)
        self.assertRegex(findings["seccomp"], "^fatal")
        self.assertRegex(findings["rehearsal"], "^warning .*halted")


if __name__ == "__main__":
    unittest.main()

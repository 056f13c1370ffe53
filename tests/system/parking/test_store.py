"""The store is private, leaves nothing behind, and does no harm when it fails."""

import errno
import os
import resource
import signal
import stat
import unittest

import stores
from puppet import MOST, PATIENCE_S, PuppetTest
from support import process
from support.compiler import program
from support.harness import needs_root

SYS_PWRITE, SYS_FDATASYNC, SYS_FTRUNCATE = 18, 75, 77
MIB = 2**20


class Faults(PuppetTest):
    def stays_in_memory(self, reason):
        self.fail_to_park(0)
        self.fail_to_park(1)
        self.tell("check 0", "check 1", "free 0")
        self.finish(reason)
        self.assertEqual(self.recording.total("evicted_bytes"), 0)

    def stops_part_way(self, reason):
        self.park(0)
        self.assertLess(self.tell("hide 1", "hide 2", "hide 3", "collect", "evicted 3"), MOST)
        self.tell("check 0", "check 1", "check 2", "check 3")
        self.finish(reason)

    def launch_failing(self, call, error, count):
        injector = program("fail_calls.c")
        self.launch(launcher=[injector, call, error, 1, count, "/usr/bin/env"])

    def test_no_such_directory(self):
        self.store /= "missing"
        self.launch()
        self.stays_in_memory("does not exist")

    def test_directory_vanishes_before_the_store_is_opened(self):
        self.launch()
        self.tell("pid")
        self.store.rmdir()
        self.stays_in_memory("does not exist")

    def test_directory_vanishes_under_an_open_store(self):
        self.launch()
        self.park(0)
        self.store.rmdir()
        self.park(1)
        self.tell("check 0", "check 1")
        self.finish()

    def test_directory_appears_late(self):
        self.store /= "late"
        self.launch()
        self.fail_to_park(0)
        self.store.mkdir()
        self.assertGreaterEqual(self.tell("collect", "evicted 0"), MOST)
        self.tell("check 0")
        self.finish("does not exist")

    def test_directory_in_memory(self):
        self.store = self.scratch("/dev/shm")
        self.launch()
        self.stays_in_memory("in memory")

    def test_file_size_limit_from_the_start(self):
        self.launch(launcher=["prlimit", "--fsize=32768"])  # enough for the stats
        self.stays_in_memory("file size")

    def test_file_size_limit_lowered_under_an_open_store(self):
        self.launch()
        self.park(0)
        resource.prlimit(self.child.pid, resource.RLIMIT_FSIZE, (32768, 32768))
        self.fail_to_park(1)
        self.tell("check 0", "check 1")
        self.finish("file size")

    def test_store_limit(self):
        self.launch("store_limit=6M")
        self.stops_part_way("store_limit")
        self.assertLessEqual(self.recording.total("store_bytes"), 6 * MIB)

    @needs_root
    def test_small_disk_fills_up(self):
        image = self.disk_folder() / "image"
        mounted = ["unshare", "--mount", "sh", "-ec", 'mount -o loop "$0" "$1"; shift; exec "$@"']
        mounted += [image, self.store]
        self.call(["mkfs.ext4", "-q", "-O", "^has_journal", image, "10M"])
        if process.run([*mounted, "true"]).code != 0:
            self.skipTest("no file system can be mounted")
        self.launch(launcher=mounted)
        self.park(0)
        self.tell("hide 1", "hide 2", "hide 3", "collect")
        disk = os.statvfs(f"/proc/{self.child.pid}/root{self.store}")
        self.assertGreaterEqual(disk.f_bavail, disk.f_blocks // 11)
        self.assertLess(self.tell("evicted 3"), MOST)
        self.tell("check 0", "check 1", "check 2", "check 3")
        self.finish("nearly full")

    def test_disk_is_full_when_written(self):
        self.launch_failing(SYS_PWRITE, errno.ENOSPC, 10**6)
        self.stays_in_memory("nearly full")

    def test_disk_is_full_when_flushed(self):
        self.launch_failing(SYS_FDATASYNC, errno.ENOSPC, 10**6)
        self.stays_in_memory("nearly full")

    def test_failed_write(self):
        self.launch_failing(SYS_PWRITE, errno.EIO, 10**6)
        self.stays_in_memory("cannot be written")

    def test_failed_flush(self):
        self.launch_failing(SYS_FDATASYNC, errno.EIO, 10**6)
        self.stays_in_memory("cannot be written")

    def test_failed_extension(self):
        self.launch_failing(SYS_FTRUNCATE, errno.EIO, 10**6)
        self.stays_in_memory("cannot be written")

    def test_one_failed_flush_is_got_over(self):
        self.launch_failing(SYS_FDATASYNC, errno.EIO, 1)
        self.park(0)
        self.tell("check 0")
        self.finish("cannot be written")


class Lifetime(PuppetTest):
    def test_file_is_private_and_has_no_name(self):
        self.launch()
        self.park(0)
        (file,) = stores.open_files(self.child.pid, self.store)
        self.assertEqual((stat.S_IMODE(file.stat().st_mode), file.stat().st_nlink), (0o600, 0))
        self.assertNotIn(str(self.child.pid), file.parts[3:], "it takes a program's descriptor")
        self.finish()

    def test_killed_between_write_and_flush(self):
        trace = self.scratch() / "trace"
        killer = ["strace", "-f", "-y", "-o", trace, "-e", "trace=pwrite64,fdatasync"]
        self.launch(launcher=[*killer, "-e", "inject=fdatasync:signal=KILL"])
        self.tell("hide 0")
        self.child.stdin.write(b"collect\n")
        self.assertEqual(self.child.wait(PATIENCE_S), -signal.SIGKILL)
        self.assertRegex(trace.read_text(), rf"pwrite64\(\d+<{self.store}/")
        self.assertEqual(list(self.store.iterdir()), [])

    def test_child_outlives_its_parent(self):
        self.launch()
        self.park(0)
        self.park(1)
        self.assertNotEqual(self.tell("orphan", "pid"), self.child.pid)
        self.assertGreaterEqual(self.tell("evicted 0"), MOST)
        self.park(2)
        self.assertIn(2, self.stored_groups())
        self.tell("check 0", "free 0", "collect", "recycle", "check 1", "check 2", "free 1")
        self.finish()

    @needs_root
    def test_daemon_that_drops_root(self):
        for mode in 0o1777, 0o700:
            with self.subTest(mode=oct(mode)):
                self.store.chmod(mode)
                self.launch()
                self.tell("drop_root")
                self.park(0)
                self.tell("check 0")
                self.finish()


class Secrets(PuppetTest):
    def test_marked_blocks_stay_off_the_disk(self):
        for way in "locked", "locked_inline", "undumped", "undumped_inline":
            with self.subTest(way):
                self.launch()
                self.park(0)
                self.tell(f"hide_{way} 1")
                self.park(2)
                self.assertEqual(self.stored_groups(), {0, 2})
                self.tell("check 1")
                self.finish()

    def nothing_more_is_written(self, command, reason):
        self.launch()
        self.park(0)
        self.tell(command)
        self.fail_to_park(1)
        self.assertEqual(self.stored_groups() - {0}, set())
        self.tell("check 0", "check 1")
        self.finish(reason)

    @needs_root
    def test_mlockall(self):
        self.nothing_more_is_written("mlockall", None)

    @needs_root
    def test_undumpable_process(self):
        self.nothing_more_is_written("undumpable", "dumpable")

    @needs_root
    def test_undumpable_by_inline_system_call(self):
        self.nothing_more_is_written("undumpable_inline", "dumpable")


if __name__ == "__main__":
    unittest.main()

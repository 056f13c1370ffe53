"""The harness that every suite stands on. A suite uses its own folder and this one, and no other.

  harness    the base of the unittest suites         paths      where the source and the build are
  process    runs a command                          compiler   builds a helper program
  collector  preloads the library, reads its stats   runner     what the `run` scripts share
  servers    starts a server on loopback             browser    opens a page in Chromium
  workloads  runs of unmodified programs             glibcs     other glibcs, by way of debian

include/ has the C helpers, and programs/ the programs that several suites run.
"""

set(run Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/run
        --build ${CMAKE_CURRENT_BINARY_DIR}/cases)

add_test(NAME compat.build COMMAND ${run} --build-only)
set_tests_properties(compat.build PROPERTIES
  FIXTURES_SETUP compat_cases TIMEOUT 600 PROCESSORS 2 LABELS compat)

# Runs with `${checked}` use the debug build, which checks the invariants.
set(checked --preload ${PROJECT_BINARY_DIR}/tests/libgleaner-debug.so)

# Arguments after the name go to the runner. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_compat_test name)
  add_test(NAME compat.${name}
           COMMAND ${run} --preload ${PROJECT_BINARY_DIR}/libgleaner.so -j 2 ${ARGN})
  set_tests_properties(compat.${name} PROPERTIES
    FIXTURES_REQUIRED compat_cases SKIP_RETURN_CODE 77 TIMEOUT 1800 PROCESSORS 2 LABELS compat
    COST ${GLEANER_COST_OF_TWO_CORES})
endfunction()

# A lost root shows only where blocks are reused, so the barriers are tested under mode=collect.
function(add_collect_test name options)
  add_compat_test(${name} --options mode=collect:${options} ${ARGN})
endfunction()

add_collect_test(auto barrier=auto)
add_collect_test(hidden barrier=auto --hide)
add_collect_test(mprotect barrier=mprotect:verify=1 ${checked})

# Every case under these three as well would not fit CI on a slow machine, so it runs those that race
# the marker or make processes. Where the kernel offers uffd, compat.auto uses it throughout.
set(barrier_cases move_* scattered_page_writes *fork* *child*)
add_collect_test(uffd barrier=uffd:verify=1 ${checked} ${barrier_cases})
add_collect_test(snapshot barrier=snapshot ${checked} ${barrier_cases})
add_collect_test(none barrier=none ${checked} ${barrier_cases} *register* *thread_stack*)
add_collect_test(none.all barrier=none CONFIGURATIONS full)
add_collect_test(uffd.all barrier=uffd:verify=1 CONFIGURATIONS full)
add_collect_test(snapshot.all barrier=snapshot CONFIGURATIONS full)

add_collect_test(stacks stacks=all CONFIGURATIONS full)
foreach(barrier mprotect uffd)
  add_collect_test(generational.${barrier} barrier=${barrier}:generational=1:verify=1
                   CONFIGURATIONS full)
endforeach()
add_collect_test(mprotect.repeated barrier=mprotect --repeat 10 CONFIGURATIONS full)

# With no options, a case writes what it leaks to disk. CI runs those that get in the way of that:
# by their mappings, descriptors, limits, sandboxes, children or sleeping calls.
add_compat_test(park
  address_space_limit asynchronous_waits_complete block_remapped_then_dropped
  blocking_transfers_complete coroutine_frees_locked_block daemon_closes_all_fds
  fork_while_threads_allocate main_thread_exits_first mmap_shared_stays_sparse
  process_limit_is_zero unshare_user_namespace vfork_child_allocates waits_are_left_alone
  worker_forked_after_setuid leak_check_sees_messages write_of_protected_block)
# And those whose hidden blocks are more than plain data to the kernel or to libc.
add_compat_test(park.hidden --hide ${checked}
  chroot_to_empty_directory coroutine_malloc_stack descriptor_table_is_full executable_memory
  guard_region_in_block heap_block_not_inherited io_uring_user_data mprotect_guard_in_block raw_clone_thread
  sigaltstack_from_malloc thread_stack_from_malloc young_into_old_by_syscall)
add_compat_test(park.all CONFIGURATIONS full)
add_compat_test(park.checked ${checked} CONFIGURATIONS full)
add_compat_test(park.hidden.all --hide CONFIGURATIONS full)
add_compat_test(park.optimistic --options barrier=optimistic CONFIGURATIONS full)
add_compat_test(park.mprotect --options barrier=mprotect CONFIGURATIONS full)

# What has differed between glibcs, on the oldest and the newest. `tools/dev matrix` runs the rest.
add_compat_test(glibc.oldest --glibc 2.17 --options mode=collect
  cancel_blocked_thread deepbind_plugin jmp_buf_register malloc_outside_main
  new_with_linked_jemalloc probes_for_functions signalfd_takes_every_signal
  sleep_after_dropping_root worker_forked_after_setuid)
add_compat_test(glibc.oldest.mprotect --glibc 2.17 --options mode=collect:barrier=mprotect
  signal_state_reads_back)
add_compat_test(glibc.newest --glibc sid --options mode=collect:barrier=mprotect
  aligned_allocation cancel_after_a_long_wait fork_beside_popen large_static_tls
  sleep_after_dropping_root)

gleaner_add_other_python_tests(test_*.py)

set(run Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/run
        --build ${CMAKE_CURRENT_BINARY_DIR}/cases)

add_test(NAME compat.build COMMAND ${run} --build-only)
set_tests_properties(compat.build PROPERTIES
  FIXTURES_SETUP compat_cases TIMEOUT 600 PROCESSORS 2 LABELS compat)

# Arguments after the name go to the runner. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_compat_test name)
  add_test(NAME compat.${name}
           COMMAND ${run} --preload ${PROJECT_BINARY_DIR}/libgleaner.so -j 2 ${ARGN})
  set_tests_properties(compat.${name} PROPERTIES
    FIXTURES_REQUIRED compat_cases SKIP_RETURN_CODE 77 TIMEOUT 1800 PROCESSORS 2 LABELS compat)
endfunction()

add_compat_test(default)
add_compat_test(hidden --hide)
add_compat_test(mprotect --options barrier=mprotect:verify=1)
add_compat_test(none --options barrier=none)

# Every case under these two as well would not fit CI on a slow machine, so it runs those that race
# the marker or make processes. Where the kernel offers uffd, compat.default uses it throughout.
set(barrier_cases move_* scattered_page_writes *fork* *child*)
add_compat_test(uffd --options barrier=uffd:verify=1 ${barrier_cases})
add_compat_test(snapshot --options barrier=snapshot ${barrier_cases})
add_compat_test(uffd.all --options barrier=uffd:verify=1 CONFIGURATIONS full)
add_compat_test(snapshot.all --options barrier=snapshot CONFIGURATIONS full)

add_compat_test(stacks --options stacks=all CONFIGURATIONS full)
add_compat_test(generational.mprotect --options barrier=mprotect:generational=1:verify=1
                CONFIGURATIONS full)
add_compat_test(generational.uffd --options barrier=uffd:generational=1:verify=1
                CONFIGURATIONS full)
add_compat_test(mprotect.repeated --options barrier=mprotect --repeat 10 CONFIGURATIONS full)

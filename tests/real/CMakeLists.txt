# Arguments after the name go to the runner. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_real_test name)
  gleaner_add_python_test(real.${name} run 900 --preload ${PROJECT_BINARY_DIR}/libgleaner.so ${ARGN})
  set_tests_properties(real.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS real)
endfunction()

add_real_test(mprotect)
add_real_test(cpython cpython-tests)
foreach(barrier uffd snapshot none)
  add_real_test(${barrier} --options barrier=${barrier} CONFIGURATIONS full)
endforeach()
foreach(barrier uffd mprotect)
  add_real_test(generational.${barrier} --options barrier=${barrier}:generational=1
                CONFIGURATIONS full)
endforeach()

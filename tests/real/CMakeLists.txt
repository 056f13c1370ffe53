set(library ${PROJECT_BINARY_DIR}/libgleaner.so)

# Arguments after the name go to the runner. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_real_test name)
  gleaner_add_python_test(real.${name} run 900 --preload ${library} ${ARGN})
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

set(library $<TARGET_FILE:gleaner_rash>)
add_real_test(rash --only rash --options barrier=auto lua git memcached nginx)
foreach(barrier uffd mprotect snapshot none)
  set(rash --only rash --options barrier=${barrier})
  add_real_test(rash.${barrier} ${rash} CONFIGURATIONS full)
  add_real_test(rash.cpython.${barrier} ${rash} cpython-tests CONFIGURATIONS full)
endforeach()

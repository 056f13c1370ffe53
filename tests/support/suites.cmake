# CTest starts the costliest tests first, and in a new build it knows no costs. A long test that
# starts last leaves a core idle, so the long ones are listed here, from the shortest up.
set(GLEANER_LONG_TESTS
  options.settings compat.verdicts sandboxes.confinement parking.footprint real.rash
  races.steps.held faults.crashes faults.failing_calls.parking memory.pacing real.cpython
  parking.stress parking.hidden faults.failing_calls real.mprotect)
# Above all those: a test that takes two cores cannot start while tests that take one keep starting.
set(GLEANER_COST_OF_TWO_CORES 1000)

# Registers a Python script, which finds the build through the environment. Further arguments go to
# the script. End with CONFIGURATIONS full for a test that only `ctest -C full` runs.
function(gleaner_add_python_test name script timeout)
  get_filename_component(script ${script} ABSOLUTE)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout} ENVIRONMENT
    "GLEANER_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests")
  list(FIND GLEANER_LONG_TESTS ${name} rank)
  if(rank GREATER -1)
    math(EXPR cost "100 + ${rank}")
    set_tests_properties(${name} PROPERTIES COST ${cost})
  endif()
  set_property(GLOBAL APPEND PROPERTY GLEANER_REGISTERED_SCRIPTS ${script})
endfunction()

# Each matching SUITE/test_NAME.py that has no test yet becomes the test SUITE.NAME.
function(gleaner_add_other_python_tests pattern)
  file(GLOB scripts CONFIGURE_DEPENDS ${pattern})
  get_property(registered GLOBAL PROPERTY GLEANER_REGISTERED_SCRIPTS)
  list(REMOVE_ITEM scripts "" ${registered})
  foreach(script ${scripts})
    string(REGEX REPLACE ".*/([^/]+)/test_([^/]+)\\.py$" "\\1.\\2" name ${script})
    gleaner_add_python_test(${name} ${script} 300)
  endforeach()
endfunction()

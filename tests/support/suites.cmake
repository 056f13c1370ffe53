# Registers a Python script, which finds the build through the environment. Further arguments go to
# the script. End with CONFIGURATIONS full for a test that only `ctest -C full` runs.
function(gleaner_add_python_test name script timeout)
  get_filename_component(script ${script} ABSOLUTE)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout} ENVIRONMENT
    "GLEANER_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests")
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

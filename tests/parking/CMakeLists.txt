# Arguments after the file's name go to unittest. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_parking_test name file timeout)
  gleaner_add_python_test(parking.${name} test_${file}.py ${timeout} ${ARGN})
  set_tests_properties(parking.${name} PROPERTIES LABELS parking)
endfunction()

foreach(name blocks store)
  add_parking_test(${name} ${name} 300)
endforeach()
foreach(name footprint hidden stress)
  add_parking_test(${name} ${name} 300 Short)
  add_parking_test(${name}.long ${name} 1800 Long CONFIGURATIONS full)
endforeach()

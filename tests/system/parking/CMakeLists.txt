# Arguments after the file's name go to unittest. End with CONFIGURATIONS full for a test that only
# `ctest -C full` runs.
function(add_parking_test name file timeout)
  gleaner_add_python_test(parking.${name} test_${file}.py ${timeout} ${ARGN})
  set_tests_properties(parking.${name} PROPERTIES LABELS parking)
endfunction()

add_parking_test(policy blocks 300 Policy)
add_parking_test(store store 300)
add_parking_test(leniency leniency 300)
foreach(name blocks footprint hidden stress)
  add_parking_test(${name} ${name} 300 Short)
  add_parking_test(${name}.long ${name} 1800 Long CONFIGURATIONS full)
endforeach()

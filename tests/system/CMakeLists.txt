add_subdirectory(outside)
add_subdirectory(races)
add_subdirectory(report)

# Only the files that need arguments are listed here.
foreach(barrier uffd mprotect snapshot none)
  gleaner_add_python_test(kernel_pointers.${barrier} kernel_pointers/test_holders.py 300 ${barrier})
endforeach()

gleaner_add_python_test(faults.failing_calls faults/test_failing_calls.py 300 Collecting)
gleaner_add_python_test(faults.failing_calls.parking faults/test_failing_calls.py 300 Parking)
gleaner_add_python_test(linking.headers linking/test_headers.py 900 -k 2_28)
gleaner_add_python_test(linking.headers.2.34 linking/test_headers.py 900 -k 2_34 CONFIGURATIONS full)
gleaner_add_python_test(parking.policy parking/test_blocks.py 300 Policy)

foreach(name memory.real_leaks parking.blocks parking.footprint parking.hidden parking.stress)
  string(REPLACE . /test_ script ${name})
  gleaner_add_python_test(${name} ${script}.py 300 Short)
  gleaner_add_python_test(${name}.long ${script}.py 1800 Long CONFIGURATIONS full)
endforeach()

foreach(class Held Hidden)
  string(TOLOWER races.steps.${class} name)
  gleaner_add_python_test(${name} races/test_steps.py 300 ${class})
  gleaner_add_python_test(${name}.long races/test_steps.py 3600 ${class}Long CONFIGURATIONS full)
endforeach()

gleaner_add_other_python_tests(*/test_*.py)

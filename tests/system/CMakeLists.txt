foreach(suite cli kernel_pointers measure parking report)
  add_subdirectory(${suite})
endforeach()

foreach(name faults.crashes faults.misuse linking.hosts linking.linkage linking.operators
             memory.pacing options.settings races.frees sandboxes.confinement)
  string(REPLACE . /test_ script ${name})
  gleaner_add_python_test(${name} ${script}.py 300)
endforeach()
gleaner_add_python_test(linking.headers linking/test_headers.py 900 -k 2_28)
gleaner_add_python_test(linking.headers.2.34 linking/test_headers.py 900 -k 2_34 CONFIGURATIONS full)
gleaner_add_python_test(faults.failing_calls faults/test_failing_calls.py 300 Collecting)
gleaner_add_python_test(faults.failing_calls.parking faults/test_failing_calls.py 300 Parking)
gleaner_add_python_test(memory.real_leaks memory/test_real_leaks.py 300 Short)
gleaner_add_python_test(memory.real_leaks.long memory/test_real_leaks.py 900 Long CONFIGURATIONS full)
foreach(class Held Hidden)
  string(TOLOWER races.steps.${class} name)
  gleaner_add_python_test(${name} races/test_steps.py 300 ${class})
  gleaner_add_python_test(${name}.long races/test_steps.py 3600 ${class}Long CONFIGURATIONS full)
endforeach()

# Built here and not by the tests, since the stepper includes the library's headers.
foreach(name step_held step_hidden)
  add_executable(${name} races/programs/${name}.c races/programs/stepper.c)
  target_include_directories(${name} PRIVATE ../support/include)
  target_link_libraries(${name} PRIVATE gleaner_base pthread ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -O2 -fno-builtin)
  target_link_options(${name} PRIVATE LINKER:-z,now) # or the loader's code would be stepped too
endforeach()

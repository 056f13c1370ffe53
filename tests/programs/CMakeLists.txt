foreach(name crashes failing_calls linkage memory misuse options races verify)
  gleaner_add_python_test(programs.${name} test_${name}.py 300)
endforeach()
gleaner_add_python_test(programs.real_leaks test_real_leaks.py 300 Short)
gleaner_add_python_test(programs.real_leaks.long test_real_leaks.py 900 Long CONFIGURATIONS full)
foreach(class Held Hidden)
  string(TOLOWER programs.steps.${class} name)
  gleaner_add_python_test(${name} test_steps.py 300 ${class})
  gleaner_add_python_test(${name}.long test_steps.py 3600 ${class}Long CONFIGURATIONS full)
endforeach()

# Built here and not by the tests, since the stepper includes the library's headers.
foreach(name step_held step_hidden)
  add_executable(${name} ${name}.c stepper.c)
  target_link_libraries(${name} PRIVATE gleaner_base pthread ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -O2 -fno-builtin)
  target_link_options(${name} PRIVATE LINKER:-z,now) # or the loader's code would be stepped too
endforeach()

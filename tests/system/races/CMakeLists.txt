# Built here and not by the tests, since the stepper includes the library's headers.
foreach(name step_held step_hidden)
  add_executable(${name} programs/${name}.c programs/stepper.c)
  target_include_directories(${name} PRIVATE ../../support/include)
  target_link_libraries(${name} PRIVATE gleaner_base pthread ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -O2 -fno-builtin)
  target_link_options(${name} PRIVATE LINKER:-z,now) # or the loader's code would be stepped too
endforeach()

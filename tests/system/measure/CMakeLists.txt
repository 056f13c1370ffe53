foreach(source ../../support/programs/litter.c programs/scribble.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(measure_${name} ${source})
  target_link_libraries(measure_${name} PRIVATE gleaner_base pthread ${CMAKE_DL_LIBS})
endforeach()

add_executable(measure_witness programs/witness.c ../../support/programs/hiccup.c)
target_link_libraries(measure_witness PRIVATE pthread -Wl,--wrap=clock_gettime)

gleaner_add_python_test(measure.saved test_saved.py 60)
gleaner_add_python_test(measure.page test_page.py 120)
gleaner_add_python_test(measure.pauses test_pauses.py 120)
gleaner_add_python_test(measure.stats test_stats.py 120)

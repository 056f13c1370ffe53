pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_library(gleaner_scan_sanitized STATIC ${SCAN_SOURCES})
target_link_libraries(gleaner_scan_sanitized PUBLIC gleaner_base PRIVATE gleaner_host)
target_compile_options(gleaner_scan_sanitized PUBLIC ${SANITIZERS} -O1 -DGL_DEBUG)
target_link_options(gleaner_scan_sanitized PUBLIC ${SANITIZERS})

# Every unit/NAME_test.c becomes the tests unit.NAME and unit.NAME.sanitized.
file(GLOB UNIT_TESTS CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB UNIT_SUPPORT CONFIGURE_DEPENDS unit/support/*.c)
foreach(variant "" _sanitized)
  set(libraries gleaner_scan${variant} PkgConfig::CHECK)
  add_library(unit_support${variant} STATIC ${UNIT_SUPPORT})
  target_link_libraries(unit_support${variant} PUBLIC ${libraries})
  list(PREPEND libraries unit_support${variant})
  string(REPLACE _ . suffix "${variant}")
  foreach(source ${UNIT_TESTS})
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "_test$" "" name ${program})
    if(variant AND name STREQUAL cycle) # the sanitizers need TLS, which service threads lack
      continue()
    endif()
    add_executable(${program}${variant} ${source})
    target_link_libraries(${program}${variant} PRIVATE ${libraries})
    add_test(NAME unit.${name}${suffix} COMMAND ${program}${variant})
    set_tests_properties(unit.${name}${suffix} PROPERTIES TIMEOUT 120 LABELS unit
                         ENVIRONMENT CK_DEFAULT_TIMEOUT=60)
  endforeach()
  target_link_libraries(statistics_test${variant} PRIVATE tools_stats)
  target_compile_definitions(statistics_test${variant} PRIVATE
                             MEASURING_PAGE="${PROJECT_SOURCE_DIR}/docs/measuring.md")
endforeach()

# The debug build checks the invariants (scan/os/check.h). A variant's own sources replace their
# namesakes in scan/.
add_library(gleaner_scan_debug STATIC ${SCAN_SOURCES})
target_link_libraries(gleaner_scan_debug PUBLIC gleaner_base PRIVATE gleaner_host)
target_compile_definitions(gleaner_scan_debug PUBLIC GL_DEBUG)
add_library(gleaner_preload_debug OBJECT ${PRELOAD_SOURCES})
target_link_libraries(gleaner_preload_debug PRIVATE gleaner_scan_debug gleaner_host)
function(add_debug_library name)
  gleaner_add_preload(gleaner_${name} gleaner-${name} gleaner_scan_debug
                      $<TARGET_OBJECTS:gleaner_preload_debug> ${ARGN})
endfunction()

add_debug_library(debug)

# A library whose barriers lose their dirty pages, to show that verify=1 notices.
file(GLOB BARRIER_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scan/barrier/*.c)
add_debug_library(blind ${BARRIER_SOURCES})
target_compile_definitions(gleaner_blind PRIVATE GL_TEST_BLIND_BARRIER)

# A library that condemns and evicts live spans at random, to show that parking survives it.
file(GLOB PARK_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scan/park/*.c)
add_debug_library(rash ${PARK_SOURCES} ${PROJECT_SOURCE_DIR}/scan/cycle/sweep.c)
target_compile_definitions(gleaner_rash PRIVATE GL_TEST_RASH_VERDICTS)

include(support/suites.cmake)
file(GLOB SUITES CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${SUITES})
  get_filename_component(directory ${suite} DIRECTORY)
  add_subdirectory(${directory})
endforeach()

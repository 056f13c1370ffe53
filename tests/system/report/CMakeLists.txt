# The readers and writers again, with sanitizers. What else they need comes from gleaner_tools.
set(tools ${PROJECT_SOURCE_DIR}/tools)
file(GLOB fuzzed CONFIGURE_DEPENDS ${tools}/formats/*.c ${tools}/report/*.c)
add_executable(fuzz_readers fuzz_readers.c ${fuzzed} ${tools}/io/problem.c ${tools}/io/records.c
               ${tools}/symbols/raw_stacks.c ${tools}/symbols/symbolizer.c)
target_link_libraries(fuzz_readers PRIVATE gleaner_tools)
target_compile_options(fuzz_readers PRIVATE ${SANITIZERS} -O1)
target_link_options(fuzz_readers PRIVATE ${SANITIZERS} LINKER:-z,noexecstack)

option(GLEANER_LIBFUZZER "Guide fuzz_readers by coverage (needs clang)" OFF)
if(GLEANER_LIBFUZZER)
  target_compile_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz_readers PRIVATE fuzz_seeded.c)
  file(GLOB seeds CONFIGURE_DEPENDS fixtures/*)
  add_test(NAME report.fuzz COMMAND fuzz_readers 1000 ${seeds})
  set_tests_properties(report.fuzz PROPERTIES TIMEOUT 180)
endif()

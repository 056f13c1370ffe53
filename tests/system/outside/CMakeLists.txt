# The reader of cores again, with sanitizers. What else it needs comes from gleaner_tools.
file(GLOB fuzzed CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/outside/*.c)
list(FILTER fuzzed EXCLUDE REGEX "/(injection|interrupted_calls|proc_files|snapshot|tracer)\\.c$")
add_executable(fuzz_cores fuzz_cores.c ${fuzzed} ${PROJECT_SOURCE_DIR}/scan/report/shapes.c)
target_link_libraries(fuzz_cores PRIVATE gleaner_tools)
target_compile_options(fuzz_cores PRIVATE ${SANITIZERS} -O1)
target_link_options(fuzz_cores PRIVATE ${SANITIZERS} LINKER:-z,noexecstack)
# Beside the library, which the reader of gleaner's own heap looks for.
set_target_properties(fuzz_cores PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(snapshot_driver snapshot_driver.c)
target_link_libraries(snapshot_driver PRIVATE gleaner_tools)
set_target_properties(snapshot_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

gleaner_add_python_test(outside.bystanders test_bystanders.py 300 Bystanders)
gleaner_add_python_test(outside.heaps test_heaps.py 300 System)
foreach(glibc 2_17 2_28 trixie)
  gleaner_add_python_test(outside.heaps.${glibc} test_heaps.py 900 Glibc_${glibc})
endforeach()
gleaner_add_python_test(outside.heaps.long test_heaps.py 1800 Glibc_sid Server_2_17 Server_2_28
                        Server_trixie Server_sid CONFIGURATIONS full)
gleaner_add_python_test(outside.safety test_safety.py 300 Short)
gleaner_add_python_test(outside.safety.long test_safety.py 900 Long CONFIGURATIONS full)
gleaner_add_python_test(outside.cores test_cores.py 300 Cores InsideMalloc Fuzz)
gleaner_add_python_test(outside.cores.long test_cores.py 1800 InsideMallocLong FuzzLong
                        CONFIGURATIONS full)

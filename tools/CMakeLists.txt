# The gleaner command.

pkg_check_modules(TOOL_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL
                  libelf libdw jansson zlib libprotobuf-c)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/formats/pprof.proto)
set(stem ${GENERATED_DIR}/pprof.pb-c)
add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS ${schema} VERBATIM
  COMMAND ${PROTOC_C} --c_out=${GENERATED_DIR} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/formats
          ${schema})
add_custom_target(gleaner_generated DEPENDS ${stem}.c ${stem}.h)
add_library(pprof_schema STATIC ${stem}.c)
add_dependencies(pprof_schema gleaner_generated)
target_include_directories(pprof_schema SYSTEM PUBLIC ${GENERATED_DIR})
target_link_libraries(pprof_schema PUBLIC PkgConfig::TOOL_LIBRARIES)

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_compile_definitions(GLEANER_VERSION="${PROJECT_VERSION}" GLEANER_LIBDIR_FROM_BINDIR="${libdir}")

# Messages, bounded input, the framing of raw streams, and HTML pages.
gleaner_module(tools/io       USES scan/report LIBRARIES PkgConfig::TOOL_LIBRARIES m)
# Starting a program under the collector.
gleaner_module(tools/launch   USES tools/io)
# Parsing a command's arguments, and describing them in --help, the man page and completion.
gleaner_module(tools/cli      USES tools/launch)
# Talking to a running process.
gleaner_module(tools/control  USES tools/io)

# A report by stack (leaks, heap or allocs) in memory.
gleaner_module(tools/report   USES tools/io)
# From addresses to functions and lines.
gleaner_module(tools/symbols  USES tools/report LIBRARIES ${IBERTY_LIBRARY})
# Reading and writing those reports.
gleaner_module(tools/formats  USES tools/symbols LIBRARIES pprof_schema)
# The heap of a process without gleaner, or of a core file, as a raw report.
gleaner_module(tools/outside  USES tools/launch tools/symbols)
# Checking, merging and rendering statistics.
gleaner_module(tools/stats    USES tools/io)

# The work behind the commands of the same names.
gleaner_module(tools/audit    USES tools/control tools/formats tools/launch)
gleaner_module(tools/doctor   USES tools/launch tools/stats scan/park HEADERS_OF preload/api)
gleaner_module(tools/pauses   USES tools/cli tools/control tools/stats)
# main, and each command's flags, help and exit status.
gleaner_module(tools/commands USES tools/audit tools/doctor tools/outside tools/pauses)

# Sources embed the pages' files with .incbin, which the compiler's depfiles miss.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS *.html *.css *.js)
file(GLOB_RECURSE sources *.c)
set_source_files_properties(${sources} PROPERTIES OBJECT_DEPENDS "${assets}")

# Every object is linked, since nothing refers to a command by name (tools/cli/command.h).
gleaner_module_objects(objects tools)
gleaner_module_targets(modules tools)
add_library(gleaner_tools INTERFACE)
target_link_libraries(gleaner_tools INTERFACE gleaner_base ${modules})
add_executable(gleaner ${objects})
target_link_libraries(gleaner PRIVATE ${modules})
target_link_options(gleaner PRIVATE LINKER:-z,noexecstack)
install(TARGETS gleaner RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})

# The tarball's command is linked statically, so that it needs nothing of the host's.
add_executable(gleaner_static EXCLUDE_FROM_ALL ${objects} ${PROJECT_SOURCE_DIR}/packaging/no_dlopen.c)
target_link_options(gleaner_static PRIVATE -static -pthread LINKER:-z,noexecstack,--wrap=dlopen)
target_link_directories(gleaner_static PRIVATE ${TOOL_LIBRARIES_STATIC_LIBRARY_DIRS})
target_link_libraries(gleaner_static PRIVATE gleaner_scan $<TARGET_FILE:pprof_schema>
  -Wl,--start-group ${TOOL_LIBRARIES_STATIC_LIBRARIES} -Wl,--end-group ${IBERTY_LIBRARY} m)
add_dependencies(gleaner_static gleaner)

set_target_properties(gleaner gleaner_static PROPERTIES LINKER_LANGUAGE C
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

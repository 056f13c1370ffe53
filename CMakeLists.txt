cmake_minimum_required(VERSION 3.18)
project(gleaner VERSION 0.1.0 LANGUAGES C ASM
        DESCRIPTION "conservative garbage collector for unmodified Linux programs")

option(GLEANER_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests too (tools/dev test installs what they need)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw jansson zlib libprotobuf-c)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)
# Headers only: linking libunwind would take over the host's _Unwind_* functions.
find_path(UNWIND_INCLUDE_DIR libunwind.h REQUIRED)

set(GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED_DIR})

add_library(gleaner_base INTERFACE)
target_include_directories(gleaner_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(gleaner_base INTERFACE _GNU_SOURCE)
target_compile_options(gleaner_base INTERFACE
  -Wall -Wextra -Wconversion -Wno-psabi $<$<BOOL:${GLEANER_WERROR}>:-Werror>)

# For code that runs inside the host program.
add_library(gleaner_host INTERFACE)
target_link_libraries(gleaner_host INTERFACE gleaner_base)
target_compile_options(gleaner_host INTERFACE
  -fPIC -fvisibility=hidden -fno-plt -ffunction-sections -fdata-sections
  -ftls-model=initial-exec # the other models may call malloc
  -fexceptions             # cancellation unwinds through the wrappers
  -fcf-protection=none     # handlers resume threads at addresses of their choosing
  -fno-stack-protector     # the collector's threads have no TLS to hold a canary
  -U_FORTIFY_SOURCE        # its inline wrappers collide with the interposed names
  # Or the compiler turns calloc's own malloc and memset into a call to calloc.
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free
  -fno-builtin-aligned_alloc -fno-builtin-posix_memalign)

file(GLOB_RECURSE SCAN_SOURCES CONFIGURE_DEPENDS scan/*.c scan/*.S)
file(GLOB_RECURSE PRELOAD_SOURCES CONFIGURE_DEPENDS preload/*.c preload/*.S)
file(GLOB_RECURSE TOOL_SOURCES CONFIGURE_DEPENDS tools/*.c)
file(GLOB_RECURSE TOOL_SCHEMAS CONFIGURE_DEPENDS tools/*.proto)
file(GLOB_RECURSE TOOL_ASSETS CONFIGURE_DEPENDS tools/*.html tools/*.css tools/*.js)
list(REMOVE_ITEM TOOL_SOURCES ${PROJECT_SOURCE_DIR}/tools/main.c)

add_library(gleaner_scan STATIC ${SCAN_SOURCES})
target_link_libraries(gleaner_scan PUBLIC gleaner_base PRIVATE gleaner_host)

# Links a preloadable library. Objects among the extra sources replace their namesakes in scan/.
function(gleaner_add_preload target file_name)
  add_library(${target} SHARED $<TARGET_OBJECTS:gleaner_preload_objects> ${ARGN})
  target_link_libraries(${target} PRIVATE gleaner_host gleaner_scan)
  target_link_options(${target} PRIVATE LINKER:-z,now,-z,nodelete,-z,noexecstack,--gc-sections
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/preload/exports.map
                      LINKER:--as-needed $<$<BOOL:${GLEANER_WERROR}>:LINKER:-z,defs>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name})
endfunction()

add_library(gleaner_preload_objects OBJECT ${PRELOAD_SOURCES})
target_link_libraries(gleaner_preload_objects PRIVATE gleaner_host)
gleaner_add_preload(gleaner_preload gleaner)
install(TARGETS gleaner_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

# Sources embed the assets with `.incbin "tools/..."`, which the compiler's depfiles miss.
set_source_files_properties(${TOOL_SOURCES} PROPERTIES OBJECT_DEPENDS "${TOOL_ASSETS}")

# tools/DIR/NAME.proto is included as "NAME.pb-c.h".
foreach(schema ${TOOL_SCHEMAS})
  get_filename_component(name ${schema} NAME_WE)
  get_filename_component(directory ${schema} DIRECTORY)
  set(stem ${GENERATED_DIR}/${name}.pb-c)
  add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS ${schema} VERBATIM
    COMMAND ${PROTOC_C} --c_out=${GENERATED_DIR} --proto_path=${directory} ${schema})
  set_source_files_properties(${stem}.c PROPERTIES COMPILE_OPTIONS -Wno-conversion)
  list(APPEND GENERATED_SOURCES ${stem}.c ${stem}.h)
endforeach()
add_custom_target(gleaner_generated DEPENDS ${GENERATED_SOURCES})

file(RELATIVE_PATH LIBDIR_FROM_BINDIR ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_library(gleaner_tools STATIC ${TOOL_SOURCES} ${GENERATED_SOURCES})
add_dependencies(gleaner_tools gleaner_generated)
target_include_directories(gleaner_tools SYSTEM PUBLIC ${GENERATED_DIR})
target_compile_definitions(gleaner_tools PUBLIC GLEANER_VERSION="${PROJECT_VERSION}"
                           PRIVATE GLEANER_LIBDIR_FROM_BINDIR="${LIBDIR_FROM_BINDIR}")
target_link_libraries(gleaner_tools PUBLIC gleaner_scan PkgConfig::TOOL_LIBRARIES
                      ${IBERTY_LIBRARY} m)

# The whole archive, since nothing refers to a command by name (tools/command.h).
add_executable(gleaner tools/main.c)
target_link_libraries(gleaner PRIVATE -Wl,--whole-archive gleaner_tools -Wl,--no-whole-archive)
target_link_options(gleaner PRIVATE LINKER:-z,noexecstack)
install(TARGETS gleaner RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(FILES preload/hunt/gleaner.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

include(packaging/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

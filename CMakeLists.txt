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
# Headers only: linking libunwind would take over the host's _Unwind_* functions.
find_path(UNWIND_INCLUDE_DIR libunwind.h REQUIRED)

set(GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED_DIR})

include(packaging/modules.cmake)
add_subdirectory(scan)
add_subdirectory(preload)

# For tests, which may include anything, and which build variants of the library from its sources.
add_library(gleaner_base INTERFACE)
target_include_directories(gleaner_base INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(gleaner_base INTERFACE gleaner_flags)
gleaner_module_targets(scan_modules scan)
add_library(gleaner_scan INTERFACE)
target_link_libraries(gleaner_scan INTERFACE gleaner_base ${scan_modules})
file(GLOB_RECURSE SCAN_SOURCES CONFIGURE_DEPENDS scan/*.c scan/*.S)
file(GLOB_RECURSE PRELOAD_SOURCES CONFIGURE_DEPENDS preload/*.c preload/*.S)

# Links a preloadable library from the sources or objects that follow, and what they need of `scan`.
function(gleaner_add_preload target file_name scan)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE gleaner_host ${scan})
  target_link_options(${target} PRIVATE LINKER:-z,now,-z,nodelete,-z,noexecstack,--gc-sections
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/preload/linker/exports.map
                      LINKER:--as-needed $<$<BOOL:${GLEANER_WERROR}>:LINKER:-z,defs>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} LINKER_LANGUAGE C)
endfunction()

gleaner_module_objects(preload_objects preload)
gleaner_add_preload(gleaner_preload gleaner gleaner_scan ${preload_objects})
install(TARGETS gleaner_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES preload/api/gleaner.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

add_subdirectory(tools)
include(packaging/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

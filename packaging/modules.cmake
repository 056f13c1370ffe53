# A module is a folder with one job, built as a static library: scan/os becomes the target scan_os.
#
# The project's root is not on a module's include path. Each module exports a directory that holds
# only a link to its own folder, so "scan/os/sys.h" is found only by those that use scan/os.

add_library(gleaner_flags INTERFACE)
target_compile_definitions(gleaner_flags INTERFACE _GNU_SOURCE)
target_compile_options(gleaner_flags INTERFACE
  -Wall -Wextra -Wconversion -Wno-psabi $<$<BOOL:${GLEANER_WERROR}>:-Werror>)

# For code that runs inside the host program.
add_library(gleaner_host INTERFACE)
target_link_libraries(gleaner_host INTERFACE gleaner_flags)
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

if(BUILD_TESTING)
  file(CONFIGURE OUTPUT ${GENERATED_DIR}/empty_main.c CONTENT "int main(void) { return 0; }\n")
  add_library(gleaner_empty_main STATIC ${GENERATED_DIR}/empty_main.c)
  add_custom_target(gleaner_layering) # links every module alone
endif()

# gleaner_module(DIR [USES dir...] [HEADERS_OF dir...] [LIBRARIES library...])
#
# Folders are named from the project's root. Those under scan/ and preload/ get gleaner_host's flags.
#   USES        the modules that it may include and call, and so those that they use. Each must have
#               been declared already, which rules out a cycle.
#   HEADERS_OF  modules that it may include, but whose code must not be linked with it.
#   LIBRARIES   what it needs from outside the project.
function(gleaner_module dir)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;HEADERS_OF;LIBRARIES")
  if(arg_UNPARSED_ARGUMENTS OR NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${dir})
    message(FATAL_ERROR "gleaner_module(${ARGV}): expected a folder, and then keywords")
  endif()
  get_property(declared GLOBAL PROPERTY GLEANER_MODULES)
  foreach(other ${arg_USES} ${arg_HEADERS_OF})
    if(NOT other IN_LIST declared)
      message(FATAL_ERROR "${dir} uses ${other}, which is not a module declared before it")
    endif()
  endforeach()
  set_property(GLOBAL APPEND PROPERTY GLEANER_MODULES ${dir})
  string(REPLACE / _ target ${dir})
  string(REPLACE / _ used "${arg_USES}")
  string(REPLACE / _ visible "${dir};${arg_HEADERS_OF}")

  set(exports ${PROJECT_BINARY_DIR}/modules)
  get_filename_component(parent ${exports}/${target}/${dir} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${dir} ${exports}/${target}/${dir} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS
       ${PROJECT_SOURCE_DIR}/${dir}/*.c ${PROJECT_SOURCE_DIR}/${dir}/*.S)
  if(sources)
    set(scope PUBLIC)
    add_library(${target} STATIC ${sources})
    if(dir MATCHES "^(scan|preload)(/|$)")
      target_link_libraries(${target} PRIVATE gleaner_host)
    else()
      target_link_libraries(${target} PRIVATE gleaner_flags)
    endif()
  else()
    set(scope INTERFACE)
    add_library(${target} INTERFACE)
  endif()
  foreach(name ${visible})
    target_include_directories(${target} ${scope} ${exports}/${name})
  endforeach()
  target_link_libraries(${target} ${scope} ${used} ${arg_LIBRARIES})

  # Include paths do not stop a module from declaring what a higher one defines. Linking it with
  # nothing but its dependencies does. The program is never run.
  if(sources AND BUILD_TESTING)
    add_executable(${target}_alone $<TARGET_OBJECTS:${target}>)
    target_link_libraries(${target}_alone PRIVATE ${target} gleaner_empty_main)
    target_link_options(${target}_alone PRIVATE LINKER:--strip-all,-z,noexecstack)
    set_target_properties(${target}_alone PROPERTIES LINKER_LANGUAGE C
                          RUNTIME_OUTPUT_DIRECTORY ${exports})
    add_dependencies(gleaner_layering ${target}_alone)
  endif()
endfunction()

# Sets `out` to the targets of the modules declared so far in or under the folder `dir`.
function(gleaner_module_targets out dir)
  get_property(modules GLOBAL PROPERTY GLEANER_MODULES)
  list(FILTER modules INCLUDE REGEX "^${dir}(/|$)")
  string(REPLACE / _ targets "${modules}")
  set(${out} ${targets} PARENT_SCOPE)
endfunction()

# Sets `out` to their object files. As sources of a target they are all linked, whereas an archive
# gives up only what is referred to.
function(gleaner_module_objects out dir)
  gleaner_module_targets(targets ${dir})
  set(objects "")
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(NOT type STREQUAL INTERFACE_LIBRARY)
      list(APPEND objects $<TARGET_OBJECTS:${target}>)
    endif()
  endforeach()
  set(${out} ${objects} PARENT_SCOPE)
endfunction()

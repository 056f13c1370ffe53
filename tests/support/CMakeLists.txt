# The black-box suites compile their own programs, so that they also run without CMake. This
# target is never built: it gives clang-tidy and editors a compile command for each source.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../*.c)
list(FILTER sources INCLUDE REGEX "/tests/.*/(cases|programs)/")
add_library(black_box_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(black_box_sources PRIVATE _GNU_SOURCE)
target_include_directories(black_box_sources PRIVATE include ${PROJECT_SOURCE_DIR})

foreach(barrier uffd mprotect snapshot none)
  gleaner_add_python_test(held.${barrier} test_held.py 300 ${barrier})
endforeach()

# Never built: it gives clang-tidy and editors a compile command for each source.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(held_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(held_sources PRIVATE _GNU_SOURCE)

foreach(barrier uffd mprotect snapshot none)
  gleaner_add_python_test(kernel_pointers.${barrier} test_holders.py 300 ${barrier})
endforeach()

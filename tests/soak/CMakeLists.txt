gleaner_add_python_test(soak run 900 --preload ${PROJECT_BINARY_DIR}/libgleaner.so
                        CONFIGURATIONS full)

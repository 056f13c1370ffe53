gleaner_add_python_test(soak run 900 --preload ${PROJECT_BINARY_DIR}/libgleaner.so
                        CONFIGURATIONS full)
gleaner_add_python_test(soak.park run 300 --preload ${PROJECT_BINARY_DIR}/libgleaner.so
                        --options mode=park --seconds 180 CONFIGURATIONS full)

# The man page, completion and manual, the tarball, and the .deb:
# `cpack --config DIR/CPackConfig.cmake`.

add_custom_command(
  OUTPUT ${GENERATED_DIR}/gleaner.1.gz ${GENERATED_DIR}/gleaner.bash
  COMMAND gleaner help --format=man -o ${GENERATED_DIR}/gleaner.1
  COMMAND gzip -9nf ${GENERATED_DIR}/gleaner.1
  COMMAND gleaner help --format=bash -o ${GENERATED_DIR}/gleaner.bash
  DEPENDS gleaner VERBATIM)
add_custom_target(gleaner_manual ALL DEPENDS ${GENERATED_DIR}/gleaner.1.gz)

install(FILES ${GENERATED_DIR}/gleaner.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${GENERATED_DIR}/gleaner.bash RENAME gleaner
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES packaging/gleaner.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

set(release gleaner-${PROJECT_VERSION})
add_custom_target(tarball
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${release}
  COMMAND ${CMAKE_COMMAND} --install . --prefix ${PROJECT_BINARY_DIR}/${release}
  COMMAND install -s $<TARGET_FILE:gleaner_static> ${release}/${CMAKE_INSTALL_BINDIR}/gleaner
  COMMAND tar --owner=0 --group=0 --sort=name -czf ${release}.tar.gz ${release}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${release}
  DEPENDS gleaner_static gleaner_preload gleaner_manual VERBATIM)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gleaner project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_DESCRIPTION
  "Preloaded into a program, gleaner plugs its leaks, finds leaks while\nit runs, and measures what garbage collection would cost it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libunwind8) # loaded with dlopen, so shlibdeps misses it
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/triggers)
include(CPack)

# `cpack` makes an archive, which works wherever it is unpacked; `cpack -G DEB` a Debian package.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The rankbar developers")
set(CPACK_PACKAGE_VENDOR rankbar)
set(CPACK_PACKAGE_DESCRIPTION
  "What is done, when it will end, and which rank holds it up. Libraries, headers and the command.")
set(CPACK_PACKAGE_FILE_NAME "rankbar-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build/"
  "^${PROJECT_BINARY_DIR}/")
include(CPack)

include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/rankbar")

install(DIRECTORY include/rankbar TYPE INCLUDE)
install(TARGETS rankbar_command)
install(TARGETS rankbar EXPORT rankbar)
install(EXPORT rankbar NAMESPACE rankbar:: FILE rankbar-core.cmake DESTINATION "${package_dir}")
if(TARGET rankbar_mpi)
  install(TARGETS rankbar_mpi EXPORT rankbar_mpi)
  install(EXPORT rankbar_mpi NAMESPACE rankbar:: FILE rankbar-mpi.cmake
    DESTINATION "${package_dir}")
endif()

write_basic_package_version_file(rankbar-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/rankbar-config.cmake.in rankbar-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rankbar-config.cmake"
  "${PROJECT_BINARY_DIR}/rankbar-config-version.cmake" DESTINATION "${package_dir}")

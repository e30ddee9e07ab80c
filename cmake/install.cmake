include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/rankbar")
set(modules_dir "${CMAKE_INSTALL_LIBDIR}/fortran/rankbar")

install(DIRECTORY include/rankbar TYPE INCLUDE)
install(TARGETS rankbar_command)
cmake_path(SET above_the_command NORMALIZE "${CMAKE_INSTALL_BINDIR}/../")
rankbar_install_helpers("${above_the_command}")
install(TARGETS rankbar rankbar_sampling EXPORT rankbar)
install(EXPORT rankbar NAMESPACE rankbar:: FILE rankbar-core.cmake DESTINATION "${package_dir}")
if(rankbar_has_mpi)
  install(TARGETS rankbar_mpi EXPORT rankbar_mpi)
  install(EXPORT rankbar_mpi NAMESPACE rankbar:: FILE rankbar-mpi.cmake
    DESTINATION "${package_dir}")
  install(FILES lib/api/bindings/rankbar.f90 DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/rankbar")
endif()
if(rankbar_has_fortran)
  install(TARGETS rankbar_fortran EXPORT rankbar_fortran INCLUDES DESTINATION "${modules_dir}")
  install(EXPORT rankbar_fortran NAMESPACE rankbar:: FILE rankbar-fortran.cmake
    DESTINATION "${package_dir}")
  install(DIRECTORY "$<TARGET_PROPERTY:rankbar_fortran,Fortran_MODULE_DIRECTORY>/"
    DESTINATION "${modules_dir}")
endif()

# What a static library needs that a C or Fortran linker would not add by itself.
set(rankbar_cxx_runtime)
if(NOT BUILD_SHARED_LIBS)
  set(rankbar_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM rankbar_cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
endif()

rankbar_wrapper_beside_mpicxx(rankbar_mpicc mpicc)
rankbar_wrapper_beside_mpicxx(rankbar_mpicxx mpicxx mpic++ mpiCC)
rankbar_wrapper_beside_mpicxx(rankbar_mpifort mpifort mpif90)
write_basic_package_version_file(rankbar-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/rankbar-config.cmake.in rankbar-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rankbar-config.cmake"
  "${PROJECT_BINARY_DIR}/rankbar-config-version.cmake" DESTINATION "${package_dir}")

include(cmake/pkg-config.cmake)
include(cmake/shell-files.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/packages.cmake)
endif()

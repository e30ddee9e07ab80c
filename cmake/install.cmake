include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/rankbar")
set(modules_dir "${CMAKE_INSTALL_LIBDIR}/fortran/rankbar")

install(DIRECTORY include/rankbar TYPE INCLUDE)
install(FILES lib/api/bindings/rankbar.f90 DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/rankbar")

# A text file that a linker takes for a library, and that leads it to another.
function(rankbar_install_linker_script name input)
  file(CONFIGURE OUTPUT linker-scripts/${name} CONTENT "INPUT(${input})\n")
  install(FILES "${PROJECT_BINARY_DIR}/linker-scripts/${name}" TYPE LIB)
endfunction()

if(SKBUILD)  # a wheel cannot hold symbolic links
  install(TARGETS rankbar_command RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(TARGETS rankbar rankbar_sampling EXPORT rankbar LIBRARY NAMELINK_SKIP)
  foreach(library rankbar rankbar_sampling)
    get_target_property(version ${library} SOVERSION)
    rankbar_install_linker_script(lib${library}.so lib${library}.so.${version})
  endforeach()
else()
  install(TARGETS rankbar_command)
  install(TARGETS rankbar rankbar_sampling EXPORT rankbar)
endif()
install(EXPORT rankbar NAMESPACE rankbar:: FILE rankbar-core.cmake DESTINATION "${package_dir}")
# For link lines that name -lrankbar_mpi. Joining over MPI is a part of librankbar.
rankbar_install_linker_script(librankbar_mpi.a -lrankbar)

# What the command and the library look for in a folder above their own.
cmake_path(SET above_the_command NORMALIZE "${CMAKE_INSTALL_BINDIR}/../")
install(FILES $<TARGET_FILE:rankbar_sampling> DESTINATION "${above_the_command}/lib/rankbar"
  RENAME librankbar_sampling.so)
if(TARGET rankbar_unwind)
  install(TARGETS rankbar_unwind RUNTIME DESTINATION "${above_the_command}/lib/rankbar")
endif()
install(DIRECTORY programs DESTINATION "${above_the_command}/share/rankbar")
if(EXISTS "${PROJECT_SOURCE_DIR}/third_party/licenses")  # in the source package
  install(DIRECTORY third_party/licenses TYPE DOC)
endif()

if(rankbar_has_fortran)
  install(TARGETS rankbar_fortran EXPORT rankbar_fortran INCLUDES DESTINATION "${modules_dir}")
  install(EXPORT rankbar_fortran NAMESPACE rankbar:: FILE rankbar-fortran.cmake
    DESTINATION "${package_dir}")
  install(DIRECTORY "$<TARGET_PROPERTY:rankbar_fortran,Fortran_MODULE_DIRECTORY>/"
    DESTINATION "${modules_dir}")
endif()

write_basic_package_version_file(rankbar-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/rankbar-config.cmake.in rankbar-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rankbar-config.cmake"
  "${PROJECT_BINARY_DIR}/rankbar-config-version.cmake" DESTINATION "${package_dir}")

include(cmake/pkg-config.cmake)
include(cmake/shell-files.cmake)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/packages.cmake)
endif()

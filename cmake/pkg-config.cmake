# rankbar.pc, rankbar-mpi.pc, rankbar-fortran.pc and rankbar-sampling.pc. They find the prefix from
# their own place, so it can be moved. MPI's own flags are left to its wrappers.

function(rankbar_install_pc name)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "ABOUT;REQUIRES;INCLUDES" LIBS)
  set(own_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
  cmake_path(ABSOLUTE_PATH pc_INCLUDES BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(RELATIVE_PATH pc_INCLUDES BASE_DIRECTORY "${own_dir}")
  list(JOIN pc_LIBS " " pc_LIBS)
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@pc_INCLUDES@

Name: @name@
Description: @PROJECT_DESCRIPTION@: @pc_ABOUT@
Version: @PROJECT_VERSION@
Requires: @pc_REQUIRES@
Cflags: -I${includedir}
Libs: -L${libdir} @pc_LIBS@
]])
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

if(BUILD_SHARED_LIBS)
  set(core_libs [[-Wl,-rpath,${libdir}]])  # without root, the prefix is not on the loader's path
else()
  set(core_libs ${rankbar_static_flags})
endif()
rankbar_install_pc(rankbar ABOUT "C and C++"
  INCLUDES "${CMAKE_INSTALL_INCLUDEDIR}" LIBS -lrankbar ${core_libs})
rankbar_install_pc(rankbar-mpi ABOUT "for the mpicc and mpicxx of any MPI"
  REQUIRES "rankbar = ${PROJECT_VERSION}" INCLUDES "${CMAKE_INSTALL_INCLUDEDIR}")
rankbar_install_pc(rankbar-sampling ABOUT "measures how the ranks wait in MPI"
  INCLUDES "${CMAKE_INSTALL_INCLUDEDIR}" LIBS -lrankbar_sampling
  [[-Wl,--push-state,--no-as-needed,-lrankbar_sampling,--pop-state,-rpath,${libdir}]])
if(rankbar_has_fortran)
  rankbar_install_pc(rankbar-fortran
    ABOUT "for mpifort with ${CMAKE_Fortran_COMPILER_ID} ${CMAKE_Fortran_COMPILER_VERSION}"
    REQUIRES "rankbar = ${PROJECT_VERSION}" INCLUDES "${modules_dir}" LIBS -lrankbar_fortran)
endif()

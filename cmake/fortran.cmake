# Sets rankbar_has_fortran, and rankbar_has_mpi_fortran if programs in Fortran can use the MPI too.
# Run after mpi.cmake.

function(rankbar_try_fortran_module)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  if(NOT rankbar_fortran_compiles)
    try_compile(rankbar_fortran_compiles "${PROJECT_BINARY_DIR}/fortran-check"
      "${PROJECT_SOURCE_DIR}/lib/api/bindings/rankbar.f90")
  endif()
endfunction()

macro(rankbar_leave_out_fortran reason)
  rankbar_report("the compiled Fortran module" FALSE "${reason}")
  return()
endmacro()

set(rankbar_has_fortran FALSE)
set(rankbar_has_mpi_fortran FALSE)
if(NOT RANKBAR_FORTRAN)
  rankbar_leave_out_fortran("RANKBAR_FORTRAN is off")
elseif(NOT PROJECT_IS_TOP_LEVEL AND NOT CMAKE_Fortran_COMPILER_LOADED)
  rankbar_leave_out_fortran("the project that includes rankbar has not enabled Fortran")
endif()

include(CheckLanguage)
check_language(Fortran)
if(NOT CMAKE_Fortran_COMPILER)
  unset(CMAKE_Fortran_COMPILER CACHE)  # so that the next run looks again
  rankbar_leave_out_fortran("no Fortran compiler was found; set FC")
endif()
enable_language(Fortran)

rankbar_try_fortran_module()
if(NOT rankbar_fortran_compiles)
  rankbar_leave_out_fortran("${CMAKE_Fortran_COMPILER} cannot compile the module's Fortran 2008")
endif()
set(rankbar_has_fortran TRUE)
rankbar_report("the compiled Fortran module" TRUE "with ${CMAKE_Fortran_COMPILER}")

if(NOT rankbar_has_mpi)
  return()
endif()
rankbar_wrapper_beside_mpicxx(rankbar_mpifort mpifort mpif90)
if(rankbar_mpifort AND NOT DEFINED MPI_Fortran_COMPILER)
  set(MPI_Fortran_COMPILER "${rankbar_mpifort}" CACHE FILEPATH "MPI compiler for Fortran")
endif()
find_package(MPI QUIET COMPONENTS Fortran)
if(MPI_Fortran_FOUND AND (MPI_Fortran_HAVE_F90_MODULE OR MPI_Fortran_HAVE_F08_MODULE))
  set(rankbar_has_mpi_fortran TRUE)
else()
  rankbar_report("programs that use MPI from Fortran" FALSE
    "${CMAKE_Fortran_COMPILER} can use no module of this MPI; set FC or MPI_Fortran_COMPILER")
endif()

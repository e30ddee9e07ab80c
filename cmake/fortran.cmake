# Sets rankbar_has_fortran. Run after mpi.cmake.

# A Cray's compilers, or wrappers used as compilers, name no libraries.
function(rankbar_is_one_mpi result)
  set(only_fortran ${MPI_Fortran_LIBRARIES})
  list(REMOVE_ITEM only_fortran ${MPI_CXX_LIBRARIES})
  if(MPI_CXX_LIBRARIES AND only_fortran AND only_fortran STREQUAL MPI_Fortran_LIBRARIES)
    set(${result} FALSE PARENT_SCOPE)
  else()
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

function(rankbar_try_fortran_module)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  if(NOT rankbar_fortran_compiles)
    try_compile(rankbar_fortran_compiles "${PROJECT_BINARY_DIR}/fortran-check"
      "${PROJECT_SOURCE_DIR}/lib/api/bindings/rankbar.f90")
  endif()
endfunction()

macro(rankbar_leave_out_fortran reason)
  rankbar_report(rankbar::fortran FALSE "${reason}")
  return()
endmacro()

set(rankbar_has_fortran FALSE)
if(SKBUILD)
  return()
elseif(NOT RANKBAR_FORTRAN)
  rankbar_leave_out_fortran("RANKBAR_FORTRAN is off")
elseif(NOT rankbar_has_mpi)
  rankbar_leave_out_fortran("it needs rankbar::mpi")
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

rankbar_wrapper_beside_mpicxx(rankbar_mpifort mpifort mpif90)
if(rankbar_mpifort AND NOT DEFINED MPI_Fortran_COMPILER)
  set(MPI_Fortran_COMPILER "${rankbar_mpifort}" CACHE FILEPATH "MPI compiler for Fortran")
endif()
find_package(MPI QUIET COMPONENTS Fortran)
if(NOT MPI_Fortran_FOUND OR NOT (MPI_Fortran_HAVE_F90_MODULE OR MPI_Fortran_HAVE_F08_MODULE))
  rankbar_leave_out_fortran(
    "${CMAKE_Fortran_COMPILER} can use no module of this MPI; set FC or MPI_Fortran_COMPILER")
endif()
rankbar_is_one_mpi(rankbar_one_mpi)
if(NOT rankbar_one_mpi)
  rankbar_leave_out_fortran(
    "${MPI_Fortran_COMPILER} is of another MPI than ${MPI_CXX_COMPILER}; set MPI_Fortran_COMPILER")
endif()

set(rankbar_has_fortran TRUE)
rankbar_report(rankbar::fortran TRUE "with ${CMAKE_Fortran_COMPILER} and ${MPI_Fortran_COMPILER}")

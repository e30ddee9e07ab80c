# Sets rankbar_has_mpi. The libraries need no MPI: it is for the programs that are built beside
# them.

# Finds the wrapper for another language that belongs to the same MPI as the one for C++, given its
# usual names. FindMPI would take the first on the PATH.
function(rankbar_wrapper_beside_mpicxx result)
  set(${result} "" PARENT_SCOPE)
  if(MPI_CXX_COMPILER MATCHES "^(.*/)mpi(cxx|c\\+\\+|CC)([^/]*)$")
    foreach(name IN LISTS ARGN)
      if(EXISTS "${CMAKE_MATCH_1}${name}${CMAKE_MATCH_3}")
        set(${result} "${CMAKE_MATCH_1}${name}${CMAKE_MATCH_3}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endif()
endfunction()

set(rankbar_has_mpi FALSE)
if(SKBUILD)
  return()
endif()
if(NOT RANKBAR_MPI)
  rankbar_report("programs that use MPI" FALSE "RANKBAR_MPI is off")
  return()
endif()

# FindMPI caches this choice, and a project that includes rankbar may want MPI's C++ bindings.
if(PROJECT_IS_TOP_LEVEL)
  set(MPI_CXX_SKIP_MPICXX ON)
endif()
find_package(MPI 3.0 COMPONENTS CXX)
if(MPI_FOUND)
  set(rankbar_has_mpi TRUE)
  rankbar_report("programs that use MPI" TRUE "with ${MPI_CXX_COMPILER}")
else()
  rankbar_report("programs that use MPI" FALSE
    "no MPI 3 was found; put its mpicxx on the PATH, or set MPI_CXX_COMPILER")
endif()

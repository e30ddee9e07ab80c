# Defines rankbar::rankbar, and rankbar::mpi where both this installation and the machine have MPI.
# find_package(rankbar REQUIRED COMPONENTS mpi) insists on the latter.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/rankbar-core.cmake")

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/rankbar-mpi.cmake")
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/rankbar-mpi.cmake")
  endif()
endif()

foreach(component IN LISTS rankbar_FIND_COMPONENTS)
  if(TARGET rankbar::${component})
    set(rankbar_${component}_FOUND TRUE)
  elseif(rankbar_FIND_REQUIRED_${component})
    set(rankbar_FOUND FALSE)
    set(rankbar_NOT_FOUND_MESSAGE
      "rankbar::${component} was not built, or a library that it needs was not found")
  endif()
endforeach()

# rankbar::mpi and rankbar::fortran for programs that are built beside the libraries. Once those are
# installed, rankbar-config.cmake gives them the MPI of the user's project.

if(rankbar_has_mpi)
  add_library(rankbar_mpi INTERFACE)
  target_link_libraries(rankbar_mpi INTERFACE rankbar::rankbar MPI::MPI_CXX)
  add_library(rankbar::mpi ALIAS rankbar_mpi)
endif()
if(rankbar_has_mpi_fortran)
  add_library(rankbar_mpi_fortran INTERFACE)
  target_link_libraries(rankbar_mpi_fortran INTERFACE rankbar::fortran_module MPI::MPI_Fortran)
  add_library(rankbar::fortran ALIAS rankbar_mpi_fortran)
endif()

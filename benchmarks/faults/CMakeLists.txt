# The programs that run.py starts. Their stacks need debug information.
add_compile_options(-g)
add_library(fault SHARED fault.c)
add_library(fault_in_lammps MODULE fault.c in_lammps.c)
foreach(library fault fault_in_lammps)
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  target_link_libraries(${library} PRIVATE MPI::MPI_CXX m ${CMAKE_DL_LIBS})
endforeach()
add_executable(solver_cpp solver.cpp)
target_link_libraries(solver_cpp PRIVATE fault rankbar::mpi rankbar::sampling)

if(TARGET rankbar::fortran AND RANKBAR_PYTHON_PACKAGE)
  add_executable(solver_fortran solver.f90)
  target_link_libraries(solver_fortran PRIVATE fault MPI::MPI_Fortran)
  get_directory_property(variables DIRECTORY "${PROJECT_SOURCE_DIR}/mpi_tests"
    DEFINITION mpi_environment)
  add_test(NAME faults COMMAND "${PROJECT_SOURCE_DIR}/build/trainers/bin/python"
    "${CMAKE_CURRENT_SOURCE_DIR}/run.py" --build "${PROJECT_BINARY_DIR}" --faults 20 --healthy 4 --parallel 6)
  set_tests_properties(faults PROPERTIES TIMEOUT 900 ENVIRONMENT "${variables}" PROCESSORS 2 COST 90)
endif()

# Builds only the test programs that use MPI, against the libraries of the finished build in the
# folder RANKBAR_BUILT_IN. So every MPI is tested with the very same binaries of rankbar.

include("${RANKBAR_BUILT_IN}/rankbar-built.cmake")
include(cmake/dependencies.cmake)
include(cmake/flags.cmake)
include(cmake/mpi-targets.cmake)
enable_testing()
include(cmake/tests.cmake)
add_subdirectory(examples)
add_subdirectory(mpi_tests)
rankbar_add_pytests(python FOLDER python/tests LABELS quick waits COMMAND "${RANKBAR_PYTHON}")

if(RANKBAR_TESTS)
  add_subdirectory(mpi_tests/gpu)
endif()

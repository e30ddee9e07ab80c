find_package(GTest REQUIRED)

if(NOT RANKBAR_BUILT_IN)
  include(core.cmake)
endif()

if(NOT TARGET rankbar::mpi)
  message(FATAL_ERROR "The tests need MPI; scripts/test installs it")
endif()

# Tests that run on every rank of a real job: one entry for each size and thread level. MPI's own
# leaks would drown ours, which the unit tests look for.
add_executable(mpi_tests mpi/main.cpp mpi/job_test.cpp)
target_link_libraries(mpi_tests PRIVATE rankbar::mpi GTest::gmock)
set(level_names single funneled serialized multiple)
foreach(case 1:0 2:0 5:0 8:0 2:1 5:2 1:3 2:3 5:3 8:3)
  string(REPLACE ":" ";" case "${case}")
  list(POP_FRONT case ranks level)
  list(GET level_names ${level} level_name)
  set(name mpi.${level_name}.${ranks})
  rankbar_add_test(${name} LABELS quick computes every_mpi sanitized
    COMMAND "${MPIEXEC_EXECUTABLE}" -n ${ranks} $<TARGET_FILE:mpi_tests> --gtest_brief=1 ${level})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endforeach()

add_executable(c_ranks api/c_ranks.c)
target_link_libraries(c_ranks PRIVATE rankbar::mpi m)

# What the tests with the label every_mpi need.
add_custom_target(mpi_programs)
add_dependencies(mpi_programs mpi_tests c_ranks heat)
if(TARGET rankbar::fortran)
  add_executable(fortran_ranks api/fortran_ranks.f90)
  target_link_libraries(fortran_ranks PRIVATE rankbar::fortran)
  add_dependencies(mpi_programs fortran_ranks monte_carlo)
endif()

# Tests that watch a whole job from outside, as its user would.
add_subdirectory(launched)
rankbar_add_pytests(launched FOLDER launched LABELS quick waits COMMAND "${RANKBAR_PYTHON}")
rankbar_add_pytests(slurm FOLDER slurm LABELS quick waits
  COMMAND "${PROJECT_SOURCE_DIR}/scripts/rigs/slurm" "${RANKBAR_PYTHON}")
rankbar_add_pytests(installed FOLDER installed LABELS quick computes COMMAND "${RANKBAR_PYTHON}")
rankbar_add_pytests(applications FOLDER applications LABELS full waits COMMAND "${RANKBAR_PYTHON}")
rankbar_add_pytests(packaging FOLDER packaging LABELS full computes
  COMMAND "${RANKBAR_TRAINERS_PYTHON}")

set_property(TEST launched.ranks APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)  # MPI's
# The wheel then finds the core in the compiler's cache.
set_tests_properties(packaging.wheel PROPERTIES DEPENDS packaging.default_build)
# Beside other busy processes, ranks that wait for each other all the time run ten times slower.
set_tests_properties(applications.run_programs PROPERTIES RUN_SERIAL ON)
# The longest start first.
set_tests_properties(packaging.default_build launched.link launched.watch launched.stacks launched.acting
  launched.true_states launched.polled_stalls launched.waiting launched.stopping slurm.steps
  PROPERTIES COST 100)
set_tests_properties(launched.no_harm launched.ranks launched.life_cycle
  launched.run_words launched.run_sampling launched.run_progress
  launched.earlier_runs launched.long_job launched.report slurm.slurm slurm.requeue_and_abort
  PROPERTIES COST 50)

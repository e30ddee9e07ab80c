find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests of the core that need no MPI, in folders that mirror lib/. Those with threads are a program
# of their own, since only they are worth ThreadSanitizer's time.
add_executable(unit_tests)
rankbar_add_folders(unit_tests
  system text settings status output record eta measure alerts exchange runtime inspect cli)
rankbar_precompile_headers(unit_tests gmock/gmock.h)
target_link_libraries(unit_tests PRIVATE rankbar_run)
target_compile_definitions(unit_tests PRIVATE PROGRAMS_FOLDER="${PROJECT_SOURCE_DIR}/programs")
add_executable(counting_tests count/counting_test.cpp)
foreach(program unit_tests counting_tests)
  target_include_directories(${program} PRIVATE .)
  target_link_libraries(${program} PRIVATE
    rankbar_commands rankbar_core GTest::gmock_main rapidcheck)
endforeach()

# These simulate days, or thousands of ranks, which takes too long under a sanitizer.
set(long_tests "EtaRanks.*Thousand*:*ADay:*HoweverLargeTheJob:*AtTheJobsLimit*:*Of64Ranks")
string(APPEND long_tests ":*ThousandSchedules:*OfAnEvenJobNor*:*OfTenThousand*:*ForAWeek*")
add_test(NAME unit COMMAND unit_tests --gtest_brief=1 "--gtest_filter=-${long_tests}")
add_test(NAME unit.long COMMAND unit_tests --gtest_brief=1 "--gtest_filter=${long_tests}")
add_test(NAME counting COMMAND counting_tests --gtest_brief=1)
set_tests_properties(unit unit.long counting PROPERTIES TIMEOUT 600
  ENVIRONMENT "RC_PARAMS=seed=1;RANKBAR_REMEMBER=0")

add_executable(c_api_test api/c_api_test.c)
target_link_libraries(c_api_test PRIVATE rankbar::rankbar)
set_target_properties(c_api_test PROPERTIES LINKER_LANGUAGE CXX)  # for the sanitizers' libraries
add_test(NAME c_api COMMAND c_api_test)
set_tests_properties(c_api PROPERTIES TIMEOUT 120 ENVIRONMENT RANKBAR_REMEMBER=0)

if(NOT TARGET rankbar::mpi)
  message(FATAL_ERROR "The tests need MPI; scripts/test installs it")
endif()

# Open MPI refuses root and more ranks than cores unless told; the other launchers ignore these.
set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=self,sm RANKBAR_REMEMBER=0)

# Tests that run on every rank of a real job: one entry for each size and thread level. MPI's own
# leaks would drown ours, which the unit tests look for.
add_executable(mpi_tests mpi/main.cpp mpi/job_test.cpp)
target_link_libraries(mpi_tests PRIVATE rankbar::mpi GTest::gmock)
set(level_names single funneled serialized multiple)
foreach(case 1:0 2:0 5:0 8:0 2:1 5:2 1:3 2:3 5:3 8:3)
  string(REPLACE ":" ";" case "${case}")
  list(POP_FRONT case ranks level)
  list(GET level_names ${level} level_name)
  add_test(NAME mpi.${level_name}.${ranks}
    COMMAND "${MPIEXEC_EXECUTABLE}" -n ${ranks} $<TARGET_FILE:mpi_tests> --gtest_brief=1 ${level})
  math(EXPR processors "(${ranks} + 1) / 2")  # ranks spin while they wait, so few run at once
  set_tests_properties(mpi.${level_name}.${ranks} PROPERTIES PROCESSORS ${processors}
    TIMEOUT 180 ENVIRONMENT "${mpi_environment};LSAN_OPTIONS=detect_leaks=0")
endforeach()

# Tests that watch a whole job from outside, as its user would.
add_executable(puppet launched/puppet.cpp)
target_link_libraries(puppet PRIVATE rankbar::mpi rankbar_dependencies)
add_executable(scenarios launched/scenarios.cpp)
target_link_libraries(scenarios PRIVATE rankbar::mpi Threads::Threads)
set_target_properties(puppet scenarios PROPERTIES ENABLE_EXPORTS ON)
add_executable(unchanged launched/unchanged.c)
target_compile_definitions(unchanged PRIVATE _DEFAULT_SOURCE)
target_link_libraries(unchanged PRIVATE MPI::MPI_CXX)
add_executable(stuck launched/stuck.cpp)
target_compile_options(stuck PRIVATE -g)
target_link_libraries(stuck PRIVATE rankbar::mpi rankbar::sampling)
add_executable(stopping launched/stopping.cpp)
target_link_libraries(stopping PRIVATE rankbar::mpi Threads::Threads)
add_executable(forbid launched/forbid.c)
add_executable(many_stacks launched/many_stacks.cpp)
target_link_libraries(many_stacks PRIVATE rankbar_core)
add_executable(c_ranks api/c_ranks.c)
target_link_libraries(c_ranks PRIVATE rankbar::mpi m)

set(RANKBAR_PYTHON "${PROJECT_SOURCE_DIR}/build/venv/bin/python" CACHE FILEPATH
  "A Python with the packages of scripts/requirements.txt")
list(APPEND mpi_environment "TEST_BUILD=${PROJECT_BINARY_DIR}" "TEST_MPIEXEC=${MPIEXEC_EXECUTABLE}")
file(GLOB launched_tests CONFIGURE_DEPENDS launched/test_*.py)
foreach(file IN LISTS launched_tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic "${file}")
  add_test(NAME launched.${topic} COMMAND "${RANKBAR_PYTHON}" -m pytest -q -rs "${file}")
  set_tests_properties(launched.${topic} PROPERTIES
    TIMEOUT 900 ENVIRONMENT "${mpi_environment}")
endforeach()

set_property(TEST launched.ranks APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)  # MPI's

# Beside other busy processes, ranks that wait for each other all the time run ten times slower.
set_tests_properties(launched.run_programs PROPERTIES PROCESSORS 4)
# When its 36 ranks all take their stacks, nothing else gets a core for seconds.
set_tests_properties(launched.hosts PROPERTIES PROCESSORS 4)

add_test(NAME slurm COMMAND "${PROJECT_SOURCE_DIR}/scripts/rigs/slurm"
  "${RANKBAR_PYTHON}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/slurm")
set_tests_properties(slurm PROPERTIES
  TIMEOUT 900 ENVIRONMENT "${mpi_environment}" SKIP_RETURN_CODE 77)

add_test(NAME eta_accuracy COMMAND "${RANKBAR_PYTHON}"
  "${PROJECT_SOURCE_DIR}/benchmarks/eta/score.py" --regression -- $<TARGET_FILE:eta_replay>)
add_test(NAME eta_second_run COMMAND "${RANKBAR_PYTHON}"
  "${PROJECT_SOURCE_DIR}/benchmarks/eta/second_run.py" --set real --jobs 2 -- $<TARGET_FILE:eta_replay>)
set_tests_properties(eta_accuracy eta_second_run PROPERTIES TIMEOUT 900)

add_test(NAME soak COMMAND "${RANKBAR_PYTHON}" "${PROJECT_SOURCE_DIR}/scripts/soak" --runs 24
  --parallel 2 --build "${PROJECT_BINARY_DIR}")
set_tests_properties(soak PROPERTIES TIMEOUT 900)

# The longest start first.
set_tests_properties(launched.builds slurm launched.waiting launched.life_cycle PROPERTIES COST 100)
set_tests_properties(eta_accuracy launched.compatibility launched.no_harm PROPERTIES COST 50)

# All that the tests need which is worth repeating on another MPI.
add_custom_target(mpi_programs DEPENDS mpi_tests puppet hello word_count rankbar_command
  c_ranks heat scenarios unchanged stuck stopping forbid)
add_dependencies(mpi_programs rankbar_shell_files)  # the tests install the build

if(TARGET rankbar::fortran)
  add_executable(fortran_ranks api/fortran_ranks.f90)
  target_link_libraries(fortran_ranks PRIVATE rankbar::fortran)
  add_dependencies(mpi_programs fortran_ranks monte_carlo)
endif()

# Users' programs, which the tests build elsewhere. These give the linter a command for each.
add_library(consumers OBJECT EXCLUDE_FROM_ALL consumer/app.c consumer/app.cpp host/app.cpp
  released/progress.c released/status.cpp)
target_link_libraries(consumers PRIVATE rankbar::mpi rankbar_dependencies)

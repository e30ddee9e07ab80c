find_package(rapidcheck REQUIRED)

# Tests of the core that need no MPI, in folders that mirror lib/. Those with threads are a program
# of their own, since only they are worth ThreadSanitizer's time.
add_executable(unit_tests)
rankbar_add_folders(unit_tests
  os launch text record settings stacks eta profiles measure link rounds alerts status output control
  runtime logs cli)
rankbar_precompile_headers(unit_tests gmock/gmock.h)
target_link_libraries(unit_tests PRIVATE rankbar_commands rankbar_report rankbar_run rankbar_logs)
target_compile_definitions(unit_tests PRIVATE PROGRAMS_FOLDER="${PROJECT_SOURCE_DIR}/programs")
add_executable(counting_tests count/counting_test.cpp)
foreach(program unit_tests counting_tests)
  target_include_directories(${program} PRIVATE .)
  target_link_libraries(${program} PRIVATE
    rankbar_core GTest::gmock_main rapidcheck)
endforeach()

# These simulate days, or thousands of ranks, which takes too long under a sanitizer.
set(long_tests "EtaRanks.*Thousand*:*ADay:*HoweverLargeTheJob:*AtTheJobsLimit*:*Of64Ranks")
string(APPEND long_tests ":*ThousandSchedules:*OfAnEvenJobNor*:*OfTenThousand*:*ForAWeek*")
# These watch real threads, and so depend on how the kernel schedules them.
set(thread_tests "SharedCore.*:Cpu.*:Nvml.*:AllocationOfATask.*")
set(unit unit_tests --gtest_brief=1)
rankbar_add_test(unit LABELS quick computes sanitized
  COMMAND ${unit} "--gtest_filter=-Eta*:${long_tests}:${thread_tests}")
rankbar_add_test(unit.eta LABELS quick computes sanitized
  COMMAND ${unit} "--gtest_filter=Eta*-${long_tests}")
rankbar_add_test(unit.long LABELS quick computes COMMAND ${unit} "--gtest_filter=${long_tests}")
rankbar_add_test(unit.threads LABELS quick waits sanitized
  COMMAND ${unit} "--gtest_filter=${thread_tests}")
rankbar_add_test(counting LABELS quick computes sanitized COMMAND counting_tests --gtest_brief=1)

# libFuzzer comes with clang, and needs the code that it explores compiled for it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  set(decoders link/connection link/datagram link/invitation record/bytes record/update
    alerts/rank_row control/requests stacks/rank_stack)
  list(TRANSFORM decoders REPLACE ".+" "../lib/\\0.cpp")
  add_executable(fuzz_link fuzz/link.cpp ${decoders})
  set_target_properties(fuzz_link PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(fuzz_link PRIVATE ../lib ../include)
  target_link_libraries(fuzz_link PRIVATE rankbar_dependencies)
  target_compile_options(fuzz_link PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_link PRIVATE -fsanitize=fuzzer)
  rankbar_add_test(fuzz_link LABELS quick computes sanitized COMMAND fuzz_link -seed=1 -runs=30000)
endif()

add_executable(c_api_test api/c_api_test.c)
target_link_libraries(c_api_test PRIVATE rankbar::rankbar)
set_target_properties(c_api_test PROPERTIES LINKER_LANGUAGE CXX)  # for the sanitizers' libraries
rankbar_add_test(c_api LABELS quick computes sanitized COMMAND c_api_test)

set(eta "${PROJECT_SOURCE_DIR}/benchmarks/eta")
rankbar_add_test(eta_accuracy LABELS full computes
  COMMAND "${RANKBAR_PYTHON}" "${eta}/score.py" --regression -- $<TARGET_FILE:eta_replay>)
rankbar_add_test(eta_second_run LABELS full computes
  COMMAND "${RANKBAR_PYTHON}" "${eta}/second_run.py" --set real --jobs 2 -- $<TARGET_FILE:eta_replay>)

# The longest start first.
set_tests_properties(unit.long PROPERTIES COST 100)
set_tests_properties(unit unit.eta PROPERTIES COST 50)

# Users' programs, which the tests build elsewhere. These give the linter a command for each.
add_library(consumers OBJECT EXCLUDE_FROM_ALL consumer/app.c consumer/app.cpp host/app.cpp
  host/not_a_number.c ../include/rankbar/fortran_join.c release/parked.c release/unwinding.cpp
  released/progress.c released/status.cpp fuzz/link.cpp)
target_link_libraries(consumers PRIVATE rankbar::mpi rankbar_dependencies)
target_include_directories(consumers PRIVATE ../lib)

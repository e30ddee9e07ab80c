add_executable(eta_replay eta_replay.cpp)
target_link_libraries(eta_replay PRIVATE rankbar_core)

add_subdirectory(faults)

# What scripts/bench runs.
add_custom_target(benchmarks)
function(rankbar_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

find_package(benchmark REQUIRED)
add_library(loaded_module MODULE EXCLUDE_FROM_ALL loaded_module.cpp)
target_link_libraries(loaded_module PRIVATE rankbar::rankbar benchmark::benchmark)
rankbar_benchmark(counting rankbar::rankbar benchmark::benchmark ${CMAKE_DL_LIBS})
add_dependencies(counting loaded_module)
target_compile_definitions(counting PRIVATE LOADED_MODULE="$<TARGET_FILE:loaded_module>")
target_include_directories(counting SYSTEM PRIVATE "${PROJECT_SOURCE_DIR}/build/indicators/include")

rankbar_benchmark(mpi_jobs rankbar::mpi)
rankbar_benchmark(mpi_call MPI::MPI_CXX ${CMAKE_DL_LIBS})
add_dependencies(mpi_call rankbar_command)
rankbar_benchmark(many_ranks rankbar_core)
target_include_directories(many_ranks PRIVATE ../mpi_tests)
rankbar_benchmark(snapshot_store rankbar_core)
add_executable(chatty EXCLUDE_FROM_ALL chatty.c)
add_dependencies(benchmarks chatty)

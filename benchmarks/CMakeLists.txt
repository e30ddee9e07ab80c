add_executable(eta_replay eta_replay.cpp)
target_link_libraries(eta_replay PRIVATE rankbar_core)

find_package(benchmark REQUIRED)
add_executable(counting_benchmark counting.cpp)
target_link_libraries(counting_benchmark PRIVATE rankbar::rankbar benchmark::benchmark)
target_compile_options(counting_benchmark PRIVATE -O2)

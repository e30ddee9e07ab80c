cmake_minimum_required(VERSION 3.24)
project(gpu_consumer CXX)

find_package(rankbar REQUIRED COMPONENTS cuda nccl)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE rankbar::cuda rankbar::nccl)

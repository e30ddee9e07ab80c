# A user's project. test_install.py copies it out of the checkout and builds it there.
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(rankbar REQUIRED COMPONENTS mpi)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE rankbar::mpi)
# As ordinary headers, so that a warning in them counts.
set_target_properties(consumer PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
target_compile_definitions(consumer PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(consumer PRIVATE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)

# A user's project in one LANGUAGE: CXX, C or Fortran. The tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.16)
project(consumer ${LANGUAGE})
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)

if(LANGUAGE STREQUAL Fortran)
  add_executable(app app.f90)
  find_package(rankbar REQUIRED COMPONENTS fortran)
  target_link_libraries(app PRIVATE rankbar::fortran)
  return()
elseif(LANGUAGE STREQUAL C)
  add_executable(app app.c)
else()
  add_executable(app app.cpp)
endif()

find_package(rankbar REQUIRED COMPONENTS mpi)
target_link_libraries(app PRIVATE rankbar::mpi rankbar::sampling)
find_package(rankbar REQUIRED)  # as one of the project's other dependencies might

# Ours as ordinary headers, so that a warning in them counts.
set_target_properties(app PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
target_include_directories(app SYSTEM PRIVATE ${MPI_${LANGUAGE}_INCLUDE_DIRS})
target_compile_options(app PRIVATE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror)

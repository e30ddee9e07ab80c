cmake_minimum_required(VERSION 3.24)
project(rankbar VERSION 0.1.0 DESCRIPTION "One progress bar for a multi-node job" LANGUAGES C CXX)

# Inside another project, rankbar changes no setting but its own.
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build shared libraries" ON)
endif()
option(RANKBAR_MPI "Build rankbar::mpi if there is an MPI" ON)
option(RANKBAR_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(RANKBAR_FETCH "Fetch the dependencies even where the system has them" OFF)
option(RANKBAR_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(RANKBAR_TESTS "Build the tests and benchmarks; needs GoogleTest and RapidCheck" OFF)
option(RANKBAR_PYTHON_PACKAGE "Build the Python package in the build tree, for its tests" OFF)
option(RANKBAR_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/report.cmake)
rankbar_report("rankbar::rankbar and the command" TRUE "")
include(cmake/dependencies.cmake)
include(cmake/mpi.cmake)
include(cmake/folders.cmake)
if(RANKBAR_INSTALL)
  include(GNUInstallDirs)
endif()

add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion;-Wshadow>"
  "$<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${RANKBAR_WERROR}>>:-Werror>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)  # misfires inside std::string
endif()

add_subdirectory(lib)
if(SKBUILD)  # pip is making a wheel, which holds the Python package and the command
  add_subdirectory(python)
  return()
endif()
if(RANKBAR_INSTALL)
  include(cmake/install.cmake)
endif()

if(RANKBAR_EXAMPLES)
  add_subdirectory(examples)
endif()
if(RANKBAR_TESTS)
  enable_testing()
  add_subdirectory(mpi_tests)
  add_subdirectory(benchmarks)
endif()
if(RANKBAR_PYTHON_PACKAGE)
  add_subdirectory(python)
endif()
include(cmake/gpu.cmake OPTIONAL)

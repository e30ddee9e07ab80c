find_package(GTest REQUIRED)
include_directories(..)

find_path(NVML_INCLUDE_DIR nvml.h HINTS "${PROJECT_SOURCE_DIR}/build/nvml/nvidia/cu13/include")
if(NVML_INCLUDE_DIR AND TARGET unit_tests)
  add_library(nvml_double SHARED doubles/nvml_double.cpp)
  target_include_directories(nvml_double SYSTEM PRIVATE "${NVML_INCLUDE_DIR}")
  target_include_directories(nvml_double PRIVATE ../../lib ../../include)
  set_target_properties(nvml_double PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

  # The hardware readings need no toolkit, and are among the unit tests.
  target_sources(unit_tests PRIVATE hardware_test.cpp)
  target_link_libraries(unit_tests PRIVATE nvml_double)
elseif(TARGET unit_tests AND DEFINED ENV{CI})
  message(FATAL_ERROR "The tests need nvml.h; scripts/test installs it")
endif()

if(NOT TARGET rankbar::nccl)
  if(RANKBAR_GPU AND (RANKBAR_GPU_TESTS OR DEFINED ENV{CI}))
    message(FATAL_ERROR "The GPU tests need nvcc and NCCL; scripts/test installs them")
  endif()
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The same objects are linked twice: against CUDA and NCCL, and against doubles for them.
add_library(gpu_world OBJECT world.cpp)
target_link_libraries(gpu_world PUBLIC rankbar_gpu_headers)
add_library(gpu_cases OBJECT main.cpp cuda_test.cpp nccl_test.cpp)
target_link_libraries(gpu_cases PUBLIC rankbar_gpu_headers GTest::gmock)

# The kernels, compiled for the CPU.
function(rankbar_add_host_kernels target)
  foreach(source IN LISTS ARGN)
    get_filename_component(name "${source}" NAME_WE)
    file(CONFIGURE OUTPUT on_host_${name}.cpp CONTENT
      "#include \"gpu/doubles/host_kernels.hpp\"\n#include \"${PROJECT_SOURCE_DIR}/${source}\"\n")
    target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/on_host_${name}.cpp")
    set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/on_host_${name}.cpp"
      PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
endfunction()

# With the core, all that a program needs to call rankbar::cuda and rankbar::nccl with no GPU.
add_library(gpu_doubles OBJECT doubles/cuda_double.cpp doubles/nccl_double.cpp)
rankbar_add_host_kernels(gpu_doubles lib/cuda/count_kernel.cu lib/nccl/staging_kernels.cu)
target_include_directories(gpu_doubles INTERFACE ..)
target_link_libraries(gpu_doubles PUBLIC rankbar_gpu_headers Threads::Threads)
set_target_properties(gpu_cases gpu_doubles PROPERTIES UNITY_BUILD ${RANKBAR_UNITY_BUILD})
set(on_doubles gpu_doubles rankbar_cuda_host rankbar_nccl_host rankbar)

add_executable(gpu_tests_on_doubles)
target_link_libraries(gpu_tests_on_doubles PRIVATE gpu_cases gpu_world ${on_doubles})
add_executable(trainer_on_doubles)
rankbar_add_host_kernels(trainer_on_doubles examples/nccl_trainer/trainer.cu)
target_link_libraries(trainer_on_doubles PRIVATE ${on_doubles})
add_executable(step_time_on_doubles)
rankbar_add_host_kernels(step_time_on_doubles mpi_tests/gpu/step_time.cu)
target_link_libraries(step_time_on_doubles PRIVATE gpu_world ${on_doubles})

add_executable(gpu_tests)
target_link_libraries(gpu_tests PRIVATE gpu_cases gpu_world rankbar::cuda rankbar::nccl)
add_executable(step_time step_time.cu)
target_link_libraries(step_time PRIVATE gpu_world rankbar::cuda rankbar::nccl)

set(test_trainer Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_trainer.py")
function(rankbar_test_on_doubles ranks filter)
  rankbar_add_test(gpu.doubles.${ranks} LABELS quick waits sanitized
    COMMAND gpu_tests_on_doubles ${ranks} --gtest_brief=1 "--gtest_filter=${filter}")
endfunction()
rankbar_test_on_doubles(1 "-RealGpu.*:Several*")
rankbar_test_on_doubles(2 "Nccl*:Several*")
rankbar_test_on_doubles(5 "Nccl*:Several*")
rankbar_add_test(gpu.doubles.trainer LABELS quick waits
  COMMAND ${test_trainer} $<TARGET_FILE:trainer_on_doubles>)
rankbar_add_test(gpu.doubles.step_time LABELS quick waits COMMAND step_time_on_doubles 1 0.05 1)

function(rankbar_test_on_a_gpu name)
  rankbar_add_test(gpu.real.${name} LABELS quick waits gpu COMMAND ${ARGN})
  set_tests_properties(gpu.real.${name} PROPERTIES RESOURCE_LOCK gpu TIMEOUT 120)
endfunction()
rankbar_test_on_a_gpu(2 gpu_tests 2 "--gtest_filter=-*Doubles.*")
rankbar_test_on_a_gpu(step_time.1 step_time 1 10 5)
rankbar_test_on_a_gpu(step_time.2 step_time 2 10 5)
if(TARGET nccl_trainer)
  rankbar_test_on_a_gpu(trainer ${test_trainer} $<TARGET_FILE:nccl_trainer>)
endif()

# So that the linter has a command for it.
add_library(gpu_consumer OBJECT EXCLUDE_FROM_ALL consumer/app.cpp)
target_link_libraries(gpu_consumer PRIVATE rankbar_gpu_headers)

# Finds CUDA and NCCL, and compiles what needs them into objects that link neither. So the same
# objects go into the libraries, the Python module, and the tests that have doubles for both.

if(PROJECT_IS_TOP_LEVEL OR CMAKE_CUDA_COMPILER_LOADED)
  set(rankbar_gpu_by_default ON)
else()
  set(rankbar_gpu_by_default OFF)  # CUDA must be enabled above all that links CUDA code
endif()
option(RANKBAR_GPU "Build rankbar::cuda and rankbar::nccl if there is a CUDA toolkit"
  ${rankbar_gpu_by_default})

macro(rankbar_leave_out_gpu reason)
  rankbar_report("rankbar::cuda and rankbar::nccl" FALSE "${reason}")
endmacro()

if(NOT RANKBAR_GPU)
  rankbar_leave_out_gpu("RANKBAR_GPU is off")
  return()
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  rankbar_leave_out_gpu("no nvcc that works with this compiler was found; CUDACXX names one")
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # A login node has no GPU to ask, and a driver that is older than the toolkit cannot compile PTX.
  set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "CUDA architectures")
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # each target names its own
enable_language(CUDA)
find_package(CUDAToolkit 12.0 QUIET)
if(NOT TARGET CUDA::cudart)
  rankbar_leave_out_gpu("${CMAKE_CUDA_COMPILER} is not from a whole toolkit of CUDA 12 or later")
  return()
endif()

add_library(rankbar_gpu_headers INTERFACE)
target_include_directories(rankbar_gpu_headers INTERFACE
  "${PROJECT_SOURCE_DIR}/lib" "${PROJECT_SOURCE_DIR}/include")
target_include_directories(rankbar_gpu_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

# rankbar_NAME_host has the C++ of lib/NAME, and rankbar_NAME_kernels the rest.
function(rankbar_gpu_objects name)
  file(GLOB sources CONFIGURE_DEPENDS lib/${name}/*.cpp)
  add_library(rankbar_${name}_host OBJECT ${sources})
  set_target_properties(rankbar_${name}_host PROPERTIES UNITY_BUILD ${RANKBAR_UNITY_BUILD})
  file(GLOB kernels CONFIGURE_DEPENDS lib/${name}/*.cu)
  add_library(rankbar_${name}_kernels OBJECT ${kernels})
  target_link_libraries(rankbar_${name}_host PUBLIC rankbar_gpu_headers)
  target_link_libraries(rankbar_${name}_kernels PUBLIC rankbar_gpu_headers)
endfunction()

rankbar_gpu_objects(cuda)
rankbar_report(rankbar::cuda TRUE "CUDA ${CUDAToolkit_VERSION}")

if(SKBUILD)
  return()
endif()
include(cmake/find-nccl.cmake)
if(TARGET rankbar::nccl_library)
  target_include_directories(rankbar_gpu_headers SYSTEM INTERFACE "${RANKBAR_NCCL_INCLUDE_DIR}")
  rankbar_gpu_objects(nccl)
  rankbar_report(rankbar::nccl TRUE "${RANKBAR_NCCL_LIBRARY}")
else()
  rankbar_report(rankbar::nccl FALSE "no NCCL 2.18 or later was found; NCCL_ROOT says where it is")
endif()

# The libraries for GPU jobs, from the objects of cuda.cmake, with their example and tests.

function(rankbar_gpu_library name)
  add_library(rankbar_${name}
    $<TARGET_OBJECTS:rankbar_${name}_host> $<TARGET_OBJECTS:rankbar_${name}_kernels>)
  set_target_properties(rankbar_${name} PROPERTIES LINKER_LANGUAGE CXX
    ARCHIVE_OUTPUT_DIRECTORY lib LIBRARY_OUTPUT_DIRECTORY lib)
  target_link_libraries(rankbar_${name} PUBLIC rankbar ${ARGN})
  rankbar_public_library(rankbar_${name} ${name})
  if(RANKBAR_INSTALL)
    install(TARGETS rankbar_${name} EXPORT rankbar_${name})
    install(EXPORT rankbar_${name} NAMESPACE rankbar:: FILE rankbar-${name}.cmake
      DESTINATION "${package_dir}")
  endif()
endfunction()

if(TARGET rankbar_cuda_host)
  rankbar_gpu_library(cuda PRIVATE CUDA::cudart)
endif()
if(TARGET rankbar_nccl_host)
  rankbar_gpu_library(nccl rankbar::nccl_library)
  if(RANKBAR_INSTALL)
    install(FILES cmake/find-nccl.cmake DESTINATION "${package_dir}")
  endif()
  if(RANKBAR_EXAMPLES)
    add_subdirectory(examples/nccl_trainer)
  endif()
endif()

if(RANKBAR_TESTS OR RANKBAR_GPU_TESTS)
  add_subdirectory(mpi_tests/gpu)
endif()

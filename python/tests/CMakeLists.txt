get_directory_property(variables DIRECTORY "${PROJECT_SOURCE_DIR}/mpi_tests"
  DEFINITION mpi_environment)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic "${file}")
  add_test(NAME python.${topic} COMMAND "${Python_EXECUTABLE}" -m pytest -q -rs "${file}")
  set_tests_properties(python.${topic} PROPERTIES TIMEOUT 900 ENVIRONMENT "${variables}")
endforeach()
set_tests_properties(python.wheel python.lightning python.torch PROPERTIES COST 50)
add_dependencies(mpi_programs _core)

if(TARGET gpu_doubles)
  set_target_properties(gpu_doubles PROPERTIES CXX_VISIBILITY_PRESET default)  # ctypes calls them
  add_library(cuda_on_doubles MODULE ../src/cuda/entry.cpp)
  target_link_libraries(cuda_on_doubles PRIVATE rankbar_cuda_host gpu_doubles)
  set_target_properties(cuda_on_doubles PROPERTIES PREFIX "")
endif()

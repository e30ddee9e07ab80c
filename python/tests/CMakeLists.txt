rankbar_add_pytests(python FOLDER . LABELS quick waits COMMAND "${Python_EXECUTABLE}")
rankbar_add_pytests(trainers FOLDER trainers LABELS full waits COMMAND "${RANKBAR_TRAINERS_PYTHON}")
get_directory_property(trainers TESTS)
list(FILTER trainers INCLUDE REGEX ^trainers)
set_tests_properties(${trainers} PROPERTIES PROCESSORS 3)  # importing torch keeps a core busy
set_tests_properties(trainers.data trainers.trainers_stop trainers.ddp_stacks trainers.lightning
  PROPERTIES COST 50)

if(TARGET gpu_doubles)
  set_target_properties(gpu_doubles PROPERTIES CXX_VISIBILITY_PRESET default)  # ctypes calls them
  add_library(cuda_on_doubles MODULE ../src/cuda/entry.cpp)
  target_link_libraries(cuda_on_doubles PRIVATE rankbar_cuda_host gpu_doubles)
  set_target_properties(cuda_on_doubles PROPERTIES PREFIX "")
endif()

# How tests are registered. docs/contributing.md explains the labels.

set(RANKBAR_PYTHON "${PROJECT_SOURCE_DIR}/build/venv/bin/python" CACHE FILEPATH
  "A Python with the packages of scripts/requirements.txt")
set(RANKBAR_TRAINERS_PYTHON "${PROJECT_SOURCE_DIR}/build/trainers/bin/python" CACHE FILEPATH
  "The same version of Python, with torch, JAX and the trainers")

if(RANKBAR_BUILT_IN)
  set(rankbar_build "${RANKBAR_BUILT_IN}")
else()
  set(rankbar_build "${PROJECT_BINARY_DIR}")
  set(rankbar_built rankbar rankbar_sampling)
  if(rankbar_has_fortran)
    list(APPEND rankbar_built rankbar_fortran)
  endif()
  # For other-mpi.cmake.
  export(TARGETS ${rankbar_built} NAMESPACE rankbar:: FILE rankbar-built.cmake)
endif()

set(rankbar_test_environment
  RANKBAR_REMEMBER=0 "XDG_STATE_HOME=${PROJECT_BINARY_DIR}/state" RC_PARAMS=seed=1
  "TEST_BUILD=${rankbar_build}" "TEST_MPI_BUILD=${PROJECT_BINARY_DIR}"
  "TEST_MPIEXEC=${MPIEXEC_EXECUTABLE}"
  # Open MPI refuses root and more ranks than cores unless told; the other launchers ignore these.
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  # Many jobs run at once. None may spin as if it had the machine, or bind to the first cores.
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
  PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=self,sm)

# rankbar_add_test(<name> LABELS <label>... COMMAND <word>...)
function(rankbar_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LABELS;COMMAND")
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "${rankbar_test_environment}")
endfunction()

# rankbar_add_pytests(<group> FOLDER <folder> LABELS <label>... COMMAND <python>...)
# Adds <group>.TOPIC for each test_TOPIC.py. A file that uses a marker also gets it as a label.
function(rankbar_add_pytests group)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" FOLDER "LABELS;COMMAND")
  file(GLOB files CONFIGURE_DEPENDS "${arg_FOLDER}/test_*.py")
  foreach(file IN LISTS files)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic "${file}")
    file(STRINGS "${file}" markers REGEX "pytest\\.mark\\.(every_mpi|sanitized)$")
    list(TRANSFORM markers REPLACE ".*\\." "")
    list(REMOVE_DUPLICATES markers)
    rankbar_add_test(${group}.${topic} LABELS ${arg_LABELS} ${markers}
      COMMAND ${arg_COMMAND} -m pytest -q -rs "${file}")
  endforeach()
endfunction()

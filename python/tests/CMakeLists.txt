get_directory_property(variables DIRECTORY "${PROJECT_SOURCE_DIR}/mpi_tests"
  DEFINITION mpi_environment)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic "${file}")
  add_test(NAME python.${topic} COMMAND "${Python_EXECUTABLE}" -m pytest -q -rs "${file}")
  set_tests_properties(python.${topic} PROPERTIES TIMEOUT 900 ENVIRONMENT "${variables}")
endforeach()

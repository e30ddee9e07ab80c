find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests of the core that need no MPI, in folders that mirror lib/.
file(GLOB unit_sources CONFIGURE_DEPENDS
  record/*.cpp status/*.cpp count/*.cpp estimate/*.cpp transport/*.cpp output/*.cpp job/*.cpp)
add_executable(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE rankbar_core GTest::gmock_main rapidcheck)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")

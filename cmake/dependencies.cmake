# The system's libraries where it has them, else pinned releases: cluster users have no root.
# None of them shows in a public header.

include(FetchContent)
find_package(Threads REQUIRED)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 COMPONENTS CXX)

# Fetches sources without running the library's own CMake project, whose targets and install rules
# would land in ours, or clash with those of a project that includes rankbar.
function(rankbar_fetch name)
  message(STATUS "rankbar: ${name} is not on this system; fetching a pinned release")
  FetchContent_Declare(rankbar_${name} ${ARGN} SOURCE_SUBDIR no-cmake-project)
  FetchContent_MakeAvailable(rankbar_${name})
  set(${name}_sources "${rankbar_${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

add_library(rankbar_dependencies INTERFACE)
set(rankbar_linked_libraries Threads::Threads)
set(rankbar_fetched_sources)
target_link_libraries(rankbar_dependencies INTERFACE Threads::Threads)

find_package(fmt 9 QUIET)
if(TARGET fmt::fmt)
  target_link_libraries(rankbar_dependencies INTERFACE fmt::fmt)
  list(APPEND rankbar_linked_libraries fmt::fmt)
else()
  rankbar_fetch(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt.git GIT_TAG 10.2.1 GIT_SHALLOW ON)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${fmt_sources}/include")
  list(APPEND rankbar_fetched_sources "${fmt_sources}/src/format.cc")
endif()

find_package(nlohmann_json 3.11 QUIET)
if(TARGET nlohmann_json::nlohmann_json)
  target_link_libraries(rankbar_dependencies INTERFACE nlohmann_json::nlohmann_json)
else()
  rankbar_fetch(json URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${json_sources}/include")
endif()

# Debian's utf8proc has no CMake package.
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(UTF8PROC_LIBRARY utf8proc)
if(UTF8PROC_INCLUDE_DIR AND UTF8PROC_LIBRARY AND NOT CMAKE_DISABLE_FIND_PACKAGE_utf8proc)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${UTF8PROC_INCLUDE_DIR}")
  target_link_libraries(rankbar_dependencies INTERFACE "${UTF8PROC_LIBRARY}")
  list(APPEND rankbar_linked_libraries "${UTF8PROC_LIBRARY}")
else()
  rankbar_fetch(utf8proc GIT_REPOSITORY https://github.com/JuliaStrings/utf8proc.git
    GIT_TAG v2.9.0 GIT_SHALLOW ON)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${utf8proc_sources}")
  target_compile_definitions(rankbar_dependencies INTERFACE UTF8PROC_STATIC)
  list(APPEND rankbar_fetched_sources "${utf8proc_sources}/utf8proc.c")
endif()

add_library(rankbar_cli11 INTERFACE)
find_package(CLI11 2.1 QUIET)
if(TARGET CLI11::CLI11)
  target_link_libraries(rankbar_cli11 INTERFACE CLI11::CLI11)
else()
  rankbar_fetch(cli11 URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
    URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
  target_include_directories(rankbar_cli11 SYSTEM INTERFACE "${cli11_sources}/include")
endif()

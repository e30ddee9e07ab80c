# The system's libraries where it has them, else pinned releases: cluster users have no root.
# None of them shows in a public header.

include(CheckCXXSourceCompiles)
find_package(Threads REQUIRED)

add_library(rankbar_dependencies INTERFACE)
target_link_libraries(rankbar_dependencies INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
set(rankbar_linked_libraries ${CMAKE_THREAD_LIBS_INIT} -ldl)
set(rankbar_fetched_sources)

# Fetches sources without running the library's own CMake project, whose targets and install rules
# would land in ours, or clash with those of a project that includes rankbar.
function(rankbar_fetch name)
  if(EXISTS "${PROJECT_SOURCE_DIR}/third_party/${name}")  # the source package needs no network
    set(${name}_sources "${PROJECT_SOURCE_DIR}/third_party/${name}" PARENT_SCOPE)
    return()
  endif()
  message(STATUS "rankbar: fetching a pinned release of ${name}")
  include(FetchContent)
  FetchContent_Declare(rankbar_${name} ${ARGN} SOURCE_SUBDIR no-cmake-project)
  FetchContent_MakeAvailable(rankbar_${name})
  set(${name}_sources "${rankbar_${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

# Gives a target a header-only library. find_package would meet the targets and the cached choices
# of a project that includes rankbar and has another version.
function(rankbar_use_headers target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADER;NEW_ENOUGH" FETCH)
  string(TOUPPER "RANKBAR_${name}_INCLUDE_DIR" folder)
  if(NOT RANKBAR_FETCH)
    find_path(${folder} "${arg_HEADER}" DOC "Where ${arg_HEADER} is")
    if(${folder})
      set(CMAKE_REQUIRED_INCLUDES "${${folder}}")
      set(CMAKE_REQUIRED_QUIET ON)
      set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
      check_cxx_source_compiles("#include <${arg_HEADER}>\nstatic_assert(${arg_NEW_ENOUGH});"
        rankbar_new_enough)
    endif()
  endif()
  if(rankbar_new_enough)
    target_include_directories(${target} SYSTEM INTERFACE "${${folder}}")
  else()
    rankbar_fetch(${name} ${arg_FETCH})
    target_include_directories(${target} SYSTEM INTERFACE "${${name}_sources}/include")
  endif()
  unset(rankbar_new_enough CACHE)
endfunction()

rankbar_use_headers(rankbar_dependencies fmt HEADER fmt/core.h NEW_ENOUGH "FMT_VERSION >= 90000"
  FETCH GIT_REPOSITORY https://github.com/fmtlib/fmt.git GIT_TAG 10.2.1 GIT_SHALLOW ON)
# Compiled in under a name of its own, so that it cannot meet the fmt of the program that links us.
target_compile_definitions(rankbar_dependencies INTERFACE FMT_HEADER_ONLY
  "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace in_rankbar {" "FMT_END_NAMESPACE=}}")

rankbar_use_headers(rankbar_dependencies json HEADER nlohmann/json_fwd.hpp
  NEW_ENOUGH "NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR >= 311"
  FETCH URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)

add_library(rankbar_cli11 INTERFACE)
rankbar_use_headers(rankbar_cli11 cli11 HEADER CLI/Version.hpp
  NEW_ENOUGH "CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 201"
  FETCH URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
    URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)

# Sets rankbar_has_NAME if the system has a library with which `call` links, given the further link
# options. A wheel should need no shared library, so it takes the archive.
function(rankbar_find_library name header call)
  string(TOUPPER "RANKBAR_${name}" prefix)
  find_path(${prefix}_INCLUDE_DIR ${header})
  if(SKBUILD)
    find_library(${prefix}_LIBRARY lib${name}.a)
  else()
    find_library(${prefix}_LIBRARY ${name})
  endif()
  if(NOT ${prefix}_INCLUDE_DIR OR NOT ${prefix}_LIBRARY)
    return()
  endif()
  set(CMAKE_REQUIRED_INCLUDES "${${prefix}_INCLUDE_DIR}")
  set(CMAKE_REQUIRED_LIBRARIES "${${prefix}_LIBRARY}" Threads::Threads)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${ARGN})
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("#include <${header}>\nint main() { return ${call}; }" rankbar_links)
  set(rankbar_has_${name} ${rankbar_links} PARENT_SCOPE)
  unset(rankbar_links CACHE)
endfunction()

if(NOT RANKBAR_FETCH)
  # Debian's archive is compiled for programs, and fits into a shared library only with its symbols
  # hidden.
  rankbar_find_library(utf8proc utf8proc.h "utf8proc_charwidth(0)"
    -shared -Wl,--exclude-libs,libutf8proc.a)
endif()
if(rankbar_has_utf8proc)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE
    "${RANKBAR_UTF8PROC_INCLUDE_DIR}")
  target_link_libraries(rankbar_dependencies INTERFACE "${RANKBAR_UTF8PROC_LIBRARY}")
  target_link_options(rankbar_dependencies INTERFACE LINKER:--exclude-libs,libutf8proc.a)
  list(APPEND rankbar_linked_libraries "${RANKBAR_UTF8PROC_LIBRARY}")
else()
  rankbar_fetch(utf8proc GIT_REPOSITORY https://github.com/JuliaStrings/utf8proc.git
    GIT_TAG v2.9.0 GIT_SHALLOW ON)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${utf8proc_sources}")
  target_compile_definitions(rankbar_dependencies INTERFACE UTF8PROC_STATIC)
  list(APPEND rankbar_fetched_sources "${utf8proc_sources}/utf8proc.c")
endif()

# libsodium, for the link's keyed hash alone. Its archive gives just that, and needs no start-up.
if(NOT RANKBAR_FETCH)
  find_library(RANKBAR_SODIUM_LIBRARY NAMES libsodium.a sodium)
  rankbar_find_library(sodium sodium/crypto_shorthash_siphash24.h
    "crypto_shorthash_siphashx24(nullptr, nullptr, 0, nullptr)" -shared)
endif()
if(rankbar_has_sodium)
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${RANKBAR_SODIUM_INCLUDE_DIR}")
  target_link_libraries(rankbar_dependencies INTERFACE "${RANKBAR_SODIUM_LIBRARY}")
  target_link_options(rankbar_dependencies INTERFACE LINKER:--exclude-libs,libsodium.a)
  list(APPEND rankbar_linked_libraries "${RANKBAR_SODIUM_LIBRARY}")
else()
  rankbar_fetch(sodium GIT_REPOSITORY https://github.com/jedisct1/libsodium.git
    GIT_TAG 1.0.18-RELEASE GIT_SHALLOW ON)
  set(folder "${sodium_sources}/src/libsodium")
  target_include_directories(rankbar_dependencies SYSTEM INTERFACE "${folder}/include"
    "${folder}/include/sodium")
  target_compile_definitions(rankbar_dependencies INTERFACE SODIUM_STATIC)
  file(GLOB_RECURSE verify "${folder}/crypto_verify/*.c")
  list(APPEND rankbar_fetched_sources ${verify}
    "${folder}/crypto_shorthash/siphash24/ref/shorthash_siphashx24_ref.c")
endif()

# elfutils, for rankbar-unwind alone. It has no CMake project to fetch, so it must be the system's.
find_path(RANKBAR_LIBDW_INCLUDE_DIR elfutils/libdwfl.h)
find_library(RANKBAR_LIBDW_LIBRARY dw)
find_library(RANKBAR_LIBELF_LIBRARY elf)
set(rankbar_has_libdw FALSE)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  rankbar_report("native stacks" FALSE "they work only on x86-64 and ARM64")
elseif(RANKBAR_LIBDW_INCLUDE_DIR AND RANKBAR_LIBDW_LIBRARY AND RANKBAR_LIBELF_LIBRARY)
  set(rankbar_has_libdw TRUE)
  add_library(rankbar_libdw INTERFACE)
  target_include_directories(rankbar_libdw SYSTEM INTERFACE "${RANKBAR_LIBDW_INCLUDE_DIR}")
  target_link_libraries(rankbar_libdw INTERFACE "${RANKBAR_LIBDW_LIBRARY}" "${RANKBAR_LIBELF_LIBRARY}")
  rankbar_report("native stacks" TRUE "")
else()
  rankbar_report("native stacks" FALSE "libdw, of elfutils, was not found")
endif()

# RE2, for reading lines. Releases after the pinned one need Abseil, so a system's that does not
# link by itself is passed over.
add_library(rankbar_re2 INTERFACE)
set(rankbar_re2_sources)
if(NOT RANKBAR_FETCH)
  rankbar_find_library(re2 re2/re2.h "re2::RE2(std::string()).ok()")
endif()
if(rankbar_has_re2)
  target_include_directories(rankbar_re2 SYSTEM INTERFACE "${RANKBAR_RE2_INCLUDE_DIR}")
  # A system's archive is compiled for programs, and does not fit into the Python module.
  find_library(RANKBAR_RE2_SHARED_LIBRARY re2)
  set(is_module "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>")
  target_link_libraries(rankbar_re2 INTERFACE
    "$<IF:${is_module},${RANKBAR_RE2_SHARED_LIBRARY},${RANKBAR_RE2_LIBRARY}>")
else()
  rankbar_fetch(re2 GIT_REPOSITORY https://github.com/google/re2.git GIT_TAG 2022-06-01
    GIT_SHALLOW ON)
  target_include_directories(rankbar_re2 SYSTEM INTERFACE "${re2_sources}")
  file(GLOB rankbar_re2_sources "${re2_sources}/re2/*.cc")
  list(APPEND rankbar_re2_sources "${re2_sources}/util/rune.cc" "${re2_sources}/util/strutil.cc")
endif()

# The core as objects, which the tests link to reach what the shared library hides.
add_library(rankbar_core OBJECT ${rankbar_fetched_sources})
# Two units take little longer than one, and less memory.
rankbar_add_folders(rankbar_core os launch text record settings count preload stacks eta profiles
  measure link rounds rounds/stream alerts)
rankbar_add_folders(rankbar_core status output runs control runtime api mpi)
rankbar_precompile_headers(rankbar_core)
target_include_directories(rankbar_core PUBLIC . ../include)
target_link_libraries(rankbar_core PUBLIC rankbar_dependencies)
set_source_files_properties(${rankbar_fetched_sources} PROPERTIES
  COMPILE_OPTIONS "${rankbar_no_warnings}")

# Any minor release may change the layout of a struct. With a SOVERSION of its own, it is never
# loaded by a program that was built for another.
function(rankbar_name_library target short_name)
  add_library(rankbar::${short_name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${short_name} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
  if(NOT SKBUILD)  # a wheel cannot hold the link to a file with this longer name
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION})
  endif()
endfunction()

function(rankbar_public_library target short_name)
  rankbar_name_library(${target} ${short_name})
  target_compile_features(${target} INTERFACE cxx_std_17)
  set(exports "${PROJECT_SOURCE_DIR}/lib/exports.map")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${exports}")
  # A thread that is blocked on an output, and the exit hook, outlive any dlclose.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete "LINKER:--version-script=${exports}")
endfunction()

add_library(rankbar $<TARGET_OBJECTS:rankbar_core>)
rankbar_add_folders(rankbar api/bindings mpi/bindings)
set_source_files_properties(mpi/bindings/fortran_join.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(rankbar PRIVATE . PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(rankbar PRIVATE ${rankbar_linked_libraries})
rankbar_public_library(rankbar rankbar)

# What a program links besides a static rankbar. A C or Fortran linker adds no C++ runtime by
# itself.
set(rankbar_cxx_runtime)
set(rankbar_static_flags)
if(NOT BUILD_SHARED_LIBS)
  set(rankbar_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM rankbar_cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
  set(rankbar_static_flags ${rankbar_linked_libraries} ${rankbar_cxx_runtime})
  list(TRANSFORM rankbar_static_flags PREPEND -l REGEX "^[^-/]")
endif()
set(rankbar_cxx_runtime ${rankbar_cxx_runtime} PARENT_SCOPE)
set(rankbar_static_flags ${rankbar_static_flags} PARENT_SCOPE)

if(rankbar_has_fortran)
  if(SKBUILD)  # a wheel must not need the Fortran compiler's runtime
    add_library(rankbar_fortran STATIC api/bindings/rankbar.f90)
  else()
    add_library(rankbar_fortran api/bindings/rankbar.f90)
  endif()
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/modules")
  set_target_properties(rankbar_fortran PROPERTIES Fortran_MODULE_DIRECTORY "${modules}")
  target_include_directories(rankbar_fortran INTERFACE "$<BUILD_INTERFACE:${modules}>")
  target_link_libraries(rankbar_fortran PRIVATE rankbar)
  rankbar_name_library(rankbar_fortran fortran_module)
endif()

# The command has the core compiled in, and links no MPI.
add_library(rankbar_commands OBJECT
  cli/ask_ranks.cpp cli/copy.cpp cli/outliers.cpp cli/pipe.cpp cli/rank_table.cpp
  cli/job_list.cpp cli/job_table.cpp cli/on_nodes.cpp cli/outside_stacks.cpp cli/outside_stop.cpp
  cli/programs.cpp cli/stacks.cpp cli/status.cpp cli/stop.cpp cli/target.cpp cli/watch.cpp)
set_target_properties(rankbar_commands PROPERTIES
  UNITY_BUILD ${RANKBAR_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(rankbar_commands PUBLIC rankbar_core rankbar_re2)
set_source_files_properties(cli/copy.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
add_library(rankbar_report OBJECT)
rankbar_add_folders(rankbar_report cli/report)
target_link_libraries(rankbar_report PUBLIC rankbar_core rankbar_re2)
add_library(rankbar_logs OBJECT ${rankbar_re2_sources})  # the Python package reads lines too
rankbar_add_folders(rankbar_logs logs)
target_link_libraries(rankbar_logs PUBLIC rankbar_core rankbar_re2)
add_library(rankbar_run OBJECT)
rankbar_add_folders(rankbar_run outside cli/run)
target_link_libraries(rankbar_run PUBLIC rankbar_core rankbar_re2)
set_source_files_properties(${rankbar_re2_sources} PROPERTIES
  COMPILE_OPTIONS "${rankbar_no_warnings}")
# Where a copy of the command looks for its other files.
set(prefix "${PROJECT_BINARY_DIR}")
if(SKBUILD)  # a wheel does not know where it will be installed
  set(prefix "")
elseif(RANKBAR_INSTALL AND NOT RANKBAR_TESTS)
  set(prefix "${CMAKE_INSTALL_PREFIX}")
endif()
# Only for the file that uses it, so that all builds share the others in the compiler's cache.
set_source_files_properties(cli/run/run.cpp PROPERTIES
  COMPILE_DEFINITIONS RANKBAR_PREFIX="${prefix}" SKIP_PRECOMPILE_HEADERS ON)
foreach(part commands report logs run)
  rankbar_precompile_headers(rankbar_${part})
endforeach()
add_executable(rankbar_command cli/main.cpp cli/man_page.cpp cli/build_flags.cpp)
set(to_INCLUDEDIR include)
set(to_LIBDIR lib)
if(RANKBAR_INSTALL)
  foreach(kind INCLUDEDIR LIBDIR)
    cmake_path(GET CMAKE_INSTALL_FULL_BINDIR PARENT_PATH above_the_command)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${kind} BASE_DIRECTORY "${above_the_command}"
      OUTPUT_VARIABLE to_${kind})
  endforeach()
endif()
string(JOIN " " libs -lrankbar ${rankbar_static_flags})
set_property(SOURCE cli/build_flags.cpp PROPERTY COMPILE_DEFINITIONS
  RANKBAR_INCLUDEDIR="${to_INCLUDEDIR}" RANKBAR_LIBDIR="${to_LIBDIR}" RANKBAR_LIBS="${libs}")
set_target_properties(rankbar_command PROPERTIES UNITY_BUILD ${RANKBAR_UNITY_BUILD})
target_link_libraries(rankbar_command PRIVATE
  rankbar_commands rankbar_report rankbar_run rankbar_logs rankbar_core rankbar_cli11)
target_compile_definitions(rankbar_command PRIVATE RANKBAR_VERSION="${PROJECT_VERSION}")
set_target_properties(rankbar_command PROPERTIES OUTPUT_NAME rankbar
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" INSTALL_RPATH_USE_LINK_PATH ON)

# The sampling library, which programs link and `rankbar run` preloads. It goes into any program, so
# it takes no sanitizer. It must come before MPI's library, and stay though nothing refers to it.
add_library(rankbar_sampling SHARED preload/preload_mpi.c preload/preload_mpi4.c
  preload/preload_output.c
  preload/preload_signals.c)
target_include_directories(rankbar_sampling PRIVATE .)
target_compile_definitions(rankbar_sampling PRIVATE _GNU_SOURCE)
rankbar_gcc_flags(flags -fexceptions -fno-sanitize=all)
target_compile_options(rankbar_sampling PRIVATE -O2 -U_FORTIFY_SOURCE "${flags}")
target_link_options(rankbar_sampling PRIVATE $<$<C_COMPILER_ID:GNU,Clang>:-fno-sanitize=all>
  INTERFACE "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:rankbar::sampling>,--pop-state")
# A container may have an older glibc, in which dlsym is still in a library of its own.
target_link_libraries(rankbar_sampling PRIVATE
  -Wl,--push-state,--no-as-needed -l:libdl.so.2 -Wl,--pop-state)
rankbar_name_library(rankbar_sampling sampling)
# A copy of this very file is installed. CMake would leave room in it for another run path, in the
# form of empty entries, and those make the loader search the current folder.
set_target_properties(rankbar_sampling PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ""
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/rankbar")
add_dependencies(rankbar_command rankbar_sampling)

if(rankbar_has_libdw)
  add_executable(rankbar_unwind os/file.cpp os/format.cpp os/local_socket.cpp
    os/process_stat.cpp)
  rankbar_add_folders(rankbar_unwind stacks/unwind)
  target_include_directories(rankbar_unwind PRIVATE . ../include)
  target_link_libraries(rankbar_unwind PRIVATE rankbar_libdw rankbar_dependencies)
  set_target_properties(rankbar_unwind PROPERTIES OUTPUT_NAME rankbar-unwind
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/rankbar" INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(rankbar_core rankbar_unwind)
  if(NOT BUILD_SHARED_LIBS)
    set(unwinder "$<TARGET_FILE:rankbar_unwind>")
    if(RANKBAR_INSTALL)
      set(unwinder "${CMAKE_INSTALL_FULL_BINDIR}/../lib/rankbar/rankbar-unwind")
    endif()
    set_source_files_properties(stacks/stack_taker.cpp PROPERTIES
      COMPILE_DEFINITIONS RANKBAR_UNWINDER="${unwinder}")
  endif()
endif()

# What the command and the library look for in a folder above their own.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/rankbar")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/programs" "${PROJECT_BINARY_DIR}/share/rankbar/programs"
  SYMBOLIC)

if(NOT RANKBAR_INSTALL)  # inside another project, built only when asked for
  set_target_properties(rankbar_commands rankbar_report rankbar_logs rankbar_run rankbar_sampling rankbar_command
    PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

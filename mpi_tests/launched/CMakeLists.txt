# The programs that tests start. All are built here, since no compiler may run beside those tests.

add_executable(puppet puppet.cpp)
target_link_libraries(puppet PRIVATE rankbar::mpi rankbar_dependencies)
add_executable(scenarios scenarios.cpp)
target_link_libraries(scenarios PRIVATE rankbar::mpi Threads::Threads)
set_target_properties(puppet scenarios PROPERTIES ENABLE_EXPORTS ON)
add_executable(stopping stopping.cpp)
target_link_libraries(stopping PRIVATE rankbar::mpi Threads::Threads)
add_executable(forbid forbid.c)
add_executable(many_stacks many_stacks.cpp)
target_link_libraries(many_stacks PRIVATE rankbar_core)

# Compilers, and their levels of optimisation, differ in what they leave for an unwinder.
foreach(program stuck stuck_O0)
  add_executable(${program} stuck.cpp)
  target_compile_options(${program} PRIVATE -g)
  target_link_libraries(${program} PRIVATE rankbar::mpi rankbar::sampling)
endforeach()
target_compile_options(stuck_O0 PRIVATE -O0)
foreach(level O0 O2)
  add_custom_command(OUTPUT stuck_clang_${level}.o DEPENDS stuck.cpp DEPFILE stuck_clang_${level}.d
    COMMAND clang++ -${level} -g -std=c++20 -fPIC -MD -c "${CMAKE_CURRENT_SOURCE_DIR}/stuck.cpp"
      -o stuck_clang_${level}.o -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
      "-I${PROJECT_SOURCE_DIR}/include" "-I$<JOIN:${MPI_CXX_INCLUDE_DIRS},;-I>"
    COMMAND_EXPAND_LISTS)
  add_executable(stuck_clang_${level} stuck_clang_${level}.o)
  set_target_properties(stuck_clang_${level} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(stuck_clang_${level} PRIVATE rankbar::mpi)
endforeach()

# What `rankbar run` is put in front of.
add_executable(unchanged unchanged.c)
add_executable(unchanged_with_tool unchanged.c preloads/pmpi_tool.c)
foreach(program unchanged unchanged_with_tool)
  target_compile_definitions(${program} PRIVATE _DEFAULT_SOURCE)
  target_link_libraries(${program} PRIVATE MPI::MPI_CXX)
endforeach()
add_executable(one_step_static one_step.c)
target_link_options(one_step_static PRIVATE -static)
add_executable(one_step_asan one_step.c)
target_link_options(one_step_asan PRIVATE -fsanitize=address)
add_executable(subject subject.c)
add_executable(subject_static subject.c)
target_link_options(subject_static PRIVATE -static)
foreach(program subject subject_static)
  target_compile_definitions(${program} PRIVATE _DEFAULT_SOURCE)
endforeach()
if(TARGET rankbar::fortran)
  add_executable(subject_fortran subject.f90)
  foreach(module mpi mpi_f08)
    add_executable(unchanged_${module} unchanged.F90)
    target_compile_definitions(unchanged_${module} PRIVATE MODULE=${module})
    target_link_libraries(unchanged_${module} PRIVATE MPI::MPI_Fortran)
    add_dependencies(mpi_programs unchanged_${module})
  endforeach()
endif()

foreach(library late_rename pmpi_tool slow_resolver stale_handles)
  add_library(${library} MODULE preloads/${library}.c)
  set_target_properties(${library} PROPERTIES C_VISIBILITY_PRESET default)
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(pmpi_tool PRIVATE MPI::MPI_CXX)
set_target_properties(unchanged_with_tool PROPERTIES C_VISIBILITY_PRESET default)

add_dependencies(mpi_programs
  puppet scenarios stopping forbid stuck unchanged unchanged_with_tool pmpi_tool)

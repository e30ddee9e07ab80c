find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect in a wheel for Python 3.12 or later.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE "${rankbar_no_warnings}")
  endif()
endforeach()
target_compile_options(_core PRIVATE  # misfires inside nanobind's std::optional
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
rankbar_add_folders(_core src)
target_link_libraries(_core PRIVATE rankbar_logs rankbar_core ${CMAKE_DL_LIBS})
set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_definitions(_core PRIVATE RANKBAR_VERSION="${PROJECT_VERSION}")

set(binaries _core)
if(TARGET rankbar_cuda_host)
  # With a CUDA runtime of its own, hidden, so that it suits whichever one torch brings.
  add_library(_cuda MODULE src/cuda/entry.cpp)
  target_link_libraries(_cuda PRIVATE rankbar_cuda_host rankbar_cuda_kernels CUDA::cudart_static)
  set_target_properties(_cuda PROPERTIES PREFIX "" LINKER_LANGUAGE CXX)
  add_dependencies(_core _cuda)
  list(APPEND binaries _cuda)
endif()
foreach(binary IN LISTS binaries)
  # Another library in the process may bring a rankbar of its own.
  target_link_options(${binary} PRIVATE LINKER:-z,nodelete
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
endforeach()

if(SKBUILD)
  install(TARGETS ${binaries} LIBRARY DESTINATION "${SKBUILD_PLATLIB_DIR}/rankbar")
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/rankbar")
set_target_properties(${binaries} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/rankbar" rankbar/*.*)
file(GLOB old_links "${package}/*.py")
file(REMOVE ${old_links} "${package}/py.typed")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/rankbar/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

if(RANKBAR_TESTS)
  add_subdirectory(tests)
endif()

# Defines rankbar::nccl_library if there is a NCCL with ncclCommSplit. Installed with the package.
# NCCL_ROOT or NCCL_HOME, as variables of CMake's or of the environment, say where to look first.

set(rankbar_nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} ${NCCL_HOME} $ENV{NCCL_HOME})
find_path(RANKBAR_NCCL_INCLUDE_DIR nccl.h
  HINTS ${rankbar_nccl_hints} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
# NVIDIA's Python packages have only the second name.
find_library(RANKBAR_NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR
  HINTS ${rankbar_nccl_hints} ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib lib64)
if(RANKBAR_NCCL_INCLUDE_DIR AND RANKBAR_NCCL_LIBRARY AND NOT TARGET rankbar::nccl_library)
  file(STRINGS "${RANKBAR_NCCL_INCLUDE_DIR}/nccl.h" rankbar_nccl_split REGEX " ncclCommSplit\\(")
  if(rankbar_nccl_split)
    add_library(rankbar::nccl_library INTERFACE IMPORTED)
    set_target_properties(rankbar::nccl_library PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${RANKBAR_NCCL_INCLUDE_DIR}"
      INTERFACE_LINK_LIBRARIES "${RANKBAR_NCCL_LIBRARY};CUDA::cudart")
  endif()
endif()

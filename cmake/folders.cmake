# How the sources are compiled. Most of a file's time goes into the headers that all files share.

option(RANKBAR_UNITY_BUILD
  "Compile many files as one unit. Off, a first build takes longer and an edit much less." ON)

# Adds every source in some folders to a target. They may be compiled as one unit, so the private
# names of their files must differ.
function(rankbar_add_folders target first_folder)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${RANKBAR_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  string(MAKE_C_IDENTIFIER ${first_folder} group)  # it becomes part of a file's name
  foreach(folder IN ITEMS ${first_folder} ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Where files are compiled one by one, the target parses the common headers, and any that follow its
# name, only once.
function(rankbar_precompile_headers target)
  if(RANKBAR_UNITY_BUILD)
    return()
  endif()
  set(headers algorithm array atomic cmath filesystem functional map memory mutex optional set span
    sstream string vector fmt/format.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

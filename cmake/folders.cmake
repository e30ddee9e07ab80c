# Adds every source in some folders to a target. They are compiled as one unit, since most of the
# time goes into the headers and templates that they share. So their private names must differ.
function(rankbar_add_folders target first)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  string(MAKE_C_IDENTIFIER ${first} group)  # it becomes part of a file's name
  foreach(folder IN ITEMS ${first} ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

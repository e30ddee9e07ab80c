# The flags of rankbar's own code. Each goes only to the compilers that know it.

# Smaller code is faster here: rankbar's thread always wakes up with cold caches.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Sets `variable` to the flags that follow, for C and C++ in GCC and in the compilers that are built
# on Clang.
function(rankbar_gcc_flags variable)
  set(compilers GNU,Clang,IntelLLVM,ARMClang,CrayClang,FujitsuClang)
  set(${variable}
    "$<$<OR:$<COMPILE_LANG_AND_ID:C,${compilers}>,$<COMPILE_LANG_AND_ID:CXX,${compilers}>>:${ARGN}>"
    PARENT_SCOPE)
endfunction()
rankbar_gcc_flags(rankbar_no_warnings -w)

if(PROJECT_IS_TOP_LEVEL)
  rankbar_gcc_flags(rankbar_warnings -Wall -Wextra -Wpedantic -Wconversion -Wshadow)
  add_compile_options(
    "${rankbar_warnings}" "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2008;-Wall;-Wextra>")
endif()
if(RANKBAR_WERROR)
  rankbar_gcc_flags(rankbar_errors -Werror)
  add_compile_options("${rankbar_errors}" $<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Werror>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)  # misfires inside std::string
endif()

# A fast floating-point mode, which is Intel's default, lets the compiler drop every check for NaN.
# These flags come after the user's own.
if(CMAKE_CXX_COMPILER_ID MATCHES "^Intel")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fp-model=precise>)
elseif(CMAKE_CXX_COMPILER_ID MATCHES "^(NVHPC|PGI)$")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Kieee>)
elseif(CMAKE_CXX_COMPILER_ID MATCHES "^GNU$|Clang$")
  # The first is Clang's default. It warns if only the second brings that back.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-ffp-contract=on>
    $<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math>)
  # Or a shared library would switch off subnormal numbers in every program that loads it.
  add_link_options($<$<LINK_LANGUAGE:C,CXX>:-fno-fast-math>)
endif()

# The summary at the end of configuring: what is built, what is left out, and why.

# rankbar_report(<part> <TRUE|FALSE> <reason>). For a part that is built, the reason says what it is
# built with, and may be empty.
function(rankbar_report part built reason)
  if(built)
    set(line "built     ${part}")
  else()
    set(line "left out  ${part}")
  endif()
  if(NOT reason STREQUAL "")
    string(APPEND line ": ${reason}")
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY rankbar_report "\n     ${line}")
endfunction()

function(rankbar_print_report)
  get_property(report GLOBAL PROPERTY rankbar_report)
  message(STATUS "rankbar ${PROJECT_VERSION}${report}")
endfunction()
cmake_language(DEFER CALL rankbar_print_report)

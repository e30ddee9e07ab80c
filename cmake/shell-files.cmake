# What a user's shell needs: the man page, the completion for bash, and a modulefile.

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)  # the command prints the first two
  add_custom_command(OUTPUT rankbar.1 rankbar.bash DEPENDS rankbar_command
    COMMAND rankbar_command --generate man > rankbar.1
    COMMAND rankbar_command --generate bash > rankbar.bash)
  add_custom_target(rankbar_shell_files ALL DEPENDS rankbar.1 rankbar.bash)
  install(FILES "${PROJECT_BINARY_DIR}/rankbar.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES "${PROJECT_BINARY_DIR}/rankbar.bash" RENAME rankbar
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
endif()

# The modulefile finds each folder from its own place, so the prefix can be moved.
foreach(kind PREFIX BINDIR LIBDIR MANDIR DATADIR)
  set(folder "${CMAKE_INSTALL_FULL_${kind}}")
  if(kind STREQUAL PREFIX)
    set(folder "${CMAKE_INSTALL_PREFIX}")
  endif()
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/rankbar"
    OUTPUT_VARIABLE to_${kind})
endforeach()
configure_file(cmake/modulefile.in modulefile @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/modulefile" RENAME ${PROJECT_VERSION}
  DESTINATION "${CMAKE_INSTALL_DATADIR}/modulefiles/rankbar")

if(TARGET rankbar::mpi)
  add_executable(word_count word_count.cpp)
  target_link_libraries(word_count PRIVATE rankbar::mpi)
endif()

add_executable(eta_replay eta_replay.cpp)
target_link_libraries(eta_replay PRIVATE rankbar_core)

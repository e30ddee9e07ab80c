#pragma once

#include <filesystem>
#include <fstream>
#include <string>

/// Seconds that this process's threads of rankbar's have run.
inline double cpu_of_rankbar() {
  double seconds = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    double nanoseconds = 0;
    std::ifstream(thread.path() / "comm") >> name;
    std::ifstream(thread.path() / "schedstat") >> nanoseconds;
    if (name.starts_with("rankbar")) seconds += nanoseconds / 1e9;
  }
  return seconds;
}

/// Seconds for which this thread could have run, but another had its core.
inline double time_without_a_core() {
  double running = 0;
  double waiting = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
  return waiting / 1e9;
}

/// A field of /proc/self/status, such as "VmRSS:", in MiB.
inline double mebibytes_of(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field) status >> kibibytes;
  }
  return kibibytes / 1024;
}

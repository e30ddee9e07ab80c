#pragma once

#include <string>

#include "logs/log_file.hpp"

namespace rankbar::cli {

struct ListOptions {
  bool as_json = false;
  std::string array = {};  // then only its tasks are listed
  ReadingOptions reading = {};
};

/// The user's jobs in SLURM and those that have lately reported, with running and pending ones
/// first.
int list_jobs(const ListOptions& options);
/// Keeps that list live on a terminal. Elsewhere it prints it again and again, until no job is
/// left.
int watch_jobs(const ListOptions& options);

}  // namespace rankbar::cli

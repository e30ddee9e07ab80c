#pragma once

#include <optional>
#include <string>

#include "inspect/shared_page.h"
#include "record/sample.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// The parent's side of the shared page. It stays mapped until the process ends.
class SharedPage {
 public:
  /// Throws std::system_error.
  SharedPage();

  /// The value of RANKBAR_PAGE_VARIABLE that leads to it.
  const std::string& address() const { return address_; }
  void record_no_mpi_calls() { page_->mpi_process = -1; }
  RankbarPage read() const;

 private:
  File file_;
  std::string address_;
  RankbarPage* page_ = nullptr;
};

/// Works out what a program does in MPI, from readings of its page that are taken at random times.
class MpiSampler {
 public:
  /// `stall_after` is the user's stall timeout, if there is one.
  explicit MpiSampler(std::optional<double> stall_after) : stall_after_(stall_after) {}

  /// Nothing until the program has made an MPI call.
  std::optional<MpiSample> observe(double now, const RankbarPage& page);

 private:
  std::optional<double> stall_after_;
  RankbarPage last_{};
  std::optional<double> sampled_at_;
  double samples_ = 0;
  double active_samples_ = 0;  // in which a communication had completed since the one before
  double share_ = 0;
  double quiet_ = 0;
  double longest_quiet_ = 0;  // that has ended
  double since_poll_ = 1e9;
};

}  // namespace rankbar::detail

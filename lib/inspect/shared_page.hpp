#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "inspect/shared_page.h"
#include "record/sample.hpp"
#include "system/shared_memory.hpp"

namespace rankbar::detail {

/// A copy of a page that the sampling library may be writing to.
RankbarPage read_page(const RankbarPage& page);

/// Nothing until the program has made an MPI call.
std::optional<WaitSample> waits_in(const RankbarPage& page);

/// The child of `rankbar run`.
struct WrappedProgram {
  pid_t pid = 0;
  std::function<RankbarPage()> read_page;
  std::vector<std::string> command = {};

  bool has_own_job() const { return read_page().has_own_job != 0; }
};

/// The parent's side of the shared page. It stays mapped until the process ends. Making one may
/// throw std::system_error.
class SharedPage {
 public:
  /// The value of RANKBAR_PAGE_VARIABLE that leads to it.
  const std::string& address() const { return memory_.address(); }
  void record_no_mpi_calls() { page_->mpi_process = -1; }
  RankbarPage read() const { return read_page(*page_); }

 private:
  SharedMemory memory_{RANKBAR_PAGE_NAME, sizeof(RankbarPage)};
  RankbarPage* page_ = static_cast<RankbarPage*>(memory_.data());
};

}  // namespace rankbar::detail

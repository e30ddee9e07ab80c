#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/shared_memory.hpp"
#include "preload/page.h"
#include "record/sample.hpp"

namespace rankbar::detail {

/// A copy of a page that the sampling library may be writing to, without its buffers.
RankbarPage read_page(const RankbarPage& page);

/// Nothing until the program has made an MPI call.
std::optional<WaitSample> waits_in(const RankbarPage& page);

/// The child of `rankbar run`.
struct WrappedProgram {
  pid_t pid = 0;
  std::function<RankbarPage()> read_page;
  /// Whether some process of it uses rankbar itself.
  std::function<bool()> has_own_job;
  std::vector<std::string> command = {};
  std::string name = {};
  std::string job = {};     // as the parent has read it from the launcher
  pid_t script = 0;         // the process group of whoever has started the run
  std::string prefix = {};  // where rankbar is installed
};

/// The parent's side of the shared page. It stays mapped until the process ends. Making one may
/// throw std::system_error.
class SharedPage {
 public:
  SharedPage() { page_->parent = getpid(); }

  int descriptor() const { return memory_.descriptor(); }
  /// The value of RANKBAR_PAGE_VARIABLE that leads to it.
  const std::string& address() const { return memory_.address(); }
  RankbarPage read() const { return read_page(*page_); }
  /// Of the processes that live.
  std::vector<RankbarBuffer> buffers() const;

 private:
  SharedMemory memory_{RANKBAR_PAGE_NAME, sizeof(RankbarPage)};
  RankbarPage* page_ = static_cast<RankbarPage*>(memory_.data());
};

}  // namespace rankbar::detail

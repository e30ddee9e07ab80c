#pragma once

#include <unistd.h>

#include <string>
#include <vector>

#include "os/shared_memory.hpp"
#include "preload/page_reader.hpp"

namespace rankbar::cli {

/// The parent's side of the shared page. It stays mapped until the process ends. Making one may
/// throw std::system_error.
class SharedPage {
 public:
  SharedPage() { page_->parent = getpid(); }

  int descriptor() const { return memory_.descriptor(); }
  /// The value of RANKBAR_PAGE_VARIABLE that leads to it.
  const std::string& address() const { return memory_.address(); }
  RankbarPage read() const { return detail::read_page(*page_); }
  /// Of the processes that live.
  std::vector<RankbarBuffer> buffers() const;

 private:
  detail::SharedMemory memory_{RANKBAR_PAGE_NAME, sizeof(RankbarPage)};
  RankbarPage* page_ = static_cast<RankbarPage*>(memory_.data());
};

}  // namespace rankbar::cli

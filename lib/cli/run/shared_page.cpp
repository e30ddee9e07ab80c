#include "cli/run/shared_page.hpp"

#include <csignal>

namespace rankbar::cli {

std::vector<RankbarBuffer> SharedPage::buffers() const {
  std::vector<RankbarBuffer> found;
  for (RankbarBuffer& buffer : page_->buffers) {
    const RankbarBuffer copy{__atomic_load_n(&buffer.process, __ATOMIC_RELAXED),
                             __atomic_load_n(&buffer.address, __ATOMIC_RELAXED),
                             __atomic_load_n(&buffer.streams, __ATOMIC_RELAXED)};
    if (copy.process > 0 && kill(copy.process, 0) == 0) found.push_back(copy);
  }
  return found;
}

}  // namespace rankbar::cli

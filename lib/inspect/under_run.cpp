#include "inspect/under_run.hpp"

#include <dlfcn.h>

#include <atomic>

#include "inspect/shared_page.h"

namespace rankbar::detail {
namespace {

/// The preloaded library's. Set by a thread that joins, and read by any that steps an exchange.
constinit std::atomic<void (*)(int)> add_preload_depth{nullptr};

}  // namespace

void announce_own_job() {
  RankbarPage* page = rankbar_open_page();
  if (page == nullptr) return;
  __atomic_store_n(&page->has_own_job, 1, __ATOMIC_RELAXED);
  munmap(page, sizeof *page);
  add_preload_depth =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "rankbar_preload_add_depth"));
}

UnrecordedMpiCalls::UnrecordedMpiCalls() noexcept {
  if (auto* add = add_preload_depth.load()) add(1);
}

UnrecordedMpiCalls::~UnrecordedMpiCalls() {
  if (auto* add = add_preload_depth.load()) add(-1);
}

}  // namespace rankbar::detail

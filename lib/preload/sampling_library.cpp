#include "preload/sampling_library.hpp"

#include <dlfcn.h>

#include <atomic>

#include "preload/page_reader.hpp"

namespace rankbar::detail {
namespace {

// The library's functions. Set by a thread that joins, and read by any.
constinit std::atomic<void (*)(int)> add_call_depth{nullptr};
constinit std::atomic<const RankbarPage* (*)()> sampling_page{nullptr};

}  // namespace

void announce_own_job() {
  add_call_depth =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "rankbar_sampling_add_depth"));
  sampling_page =
      reinterpret_cast<const RankbarPage* (*)()>(dlsym(RTLD_DEFAULT, "rankbar_sampling_page_3"));
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the error for each thread
  RankbarPage* page = rankbar_open_page();
  if (page == nullptr) return;
  __atomic_store_n(&page->own_job_process, getpid(), __ATOMIC_RELAXED);
  munmap(page, sizeof *page);
}

RankbarPage own_page() {
  auto* page = sampling_page.load();
  return page != nullptr ? read_page(*page()) : RankbarPage{};
}

UnrecordedMpiCalls::UnrecordedMpiCalls() noexcept {
  if (auto* add = add_call_depth.load()) add(1);
}

UnrecordedMpiCalls::~UnrecordedMpiCalls() {
  if (auto* add = add_call_depth.load()) add(-1);
}

}  // namespace rankbar::detail

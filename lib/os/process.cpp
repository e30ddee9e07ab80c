#include "os/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <ctime>

namespace rankbar::detail {
namespace {

/// Incremented in each forked child, before it has a second thread; read by any thread.
constinit std::atomic<int> forks{0};

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): see the header
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

long utc_offset() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  return localtime_r(&now, &local) != nullptr ? local.tm_gmtoff : 0;
}

ForkDetector::ForkDetector() : forks_(forks.load()) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

bool ForkDetector::in_forked_child() const noexcept {
  return forks.load(std::memory_order_relaxed) != forks_;
}

}  // namespace rankbar::detail

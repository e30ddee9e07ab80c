// A release's library has a private copy of most of libstdc++, but must share the heap and the
// exceptions with the program. This is C++17, for GCC 8.

#include <cstdio>
#include <cstdlib>
#include <rankbar/detail/mpi_join.hpp>
#include <rankbar/rankbar.hpp>
#include <stdexcept>
#include <thread>

namespace {
constexpr std::size_t offset = 16;  // so that `free` would refuse what this `new` has given
}  // namespace

void* operator new(std::size_t size) {
  char* const block = static_cast<char*>(std::malloc(size + offset));
  return block + offset;
}
// GCC 8's own calls `malloc`, and not the function above.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
void operator delete(void* memory) noexcept {
  if (memory != nullptr) std::free(static_cast<char*>(memory) - offset);
}
void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

int main() {  // NOLINT(bugprone-exception-escape): it would fail the test
  rankbar::Job job = rankbar::Job::from_environment();
  {
    const rankbar::Bar bar = job.bar("counted by two threads");
    const auto count = [&] {
      for (int i = 0; i < 100'000; ++i) bar.add();
    };
    std::thread other(count);
    count();
    other.join();
  }
  try {
    rankbar_mpi_library not_started{};
    not_started.Initialized =
        reinterpret_cast<rankbar_mpi_function>(+[](int* /*flag*/) { return 0; });
    static_cast<void>(rankbar::detail::join_mpi(not_started, 0, {}));
  } catch (const std::runtime_error&) {
    std::printf("refused, with %d in flight\n", std::uncaught_exceptions());
  }
  try {
    const rankbar::Bar bar = job.bar("cut short");
    throw std::runtime_error("the program's own");
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
  job.close();
  std::puts(job.status().bars.at(0).name.c_str());
}

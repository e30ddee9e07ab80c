#include "inspect/shared_page.hpp"

#include <fmt/format.h>

#include <random>
#include <system_error>

#include "inspect/calls.hpp"

namespace rankbar::detail {

RankbarPage read_page(const RankbarPage& page) {
  const auto load = [](auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  return {load(page.mpi_process), load(page.has_own_job), load(page.call),
          load(page.last_poll),   load(page.completed),   load(page.polls)};
}

std::optional<WaitSample> waits_in(const RankbarPage& page) {
  if (page.mpi_process <= 0) return std::nullopt;
  // The program may have overwritten the page.
  const auto known = [](std::uint32_t call) {
    return call_name(call).starts_with("MPI_") ? call : 0;
  };
  return WaitSample{known(page.call),
                    known(page.last_poll),
                    page.completed,
                    page.polls,
                    1,
                    known(page.call) != 0 ? 1.0 : 0.0};
}

SharedPage::SharedPage() {
  std::random_device random;
  const std::string name = fmt::format(RANKBAR_PAGE_NAME "{:08x}{:08x}", random(), random());
  file_ = File(memfd_create(name.c_str(), MFD_CLOEXEC));
  void* memory = MAP_FAILED;
  if (file_ && ftruncate(file_.descriptor(), sizeof *page_) == 0)
    memory =
        mmap(nullptr, sizeof *page_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  page_ = static_cast<RankbarPage*>(memory);
  address_ = fmt::format("/proc/{}/fd/{} {}", getpid(), file_.descriptor(), name);
}

}  // namespace rankbar::detail

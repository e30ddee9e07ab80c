#include "preload/page_reader.hpp"

#include "preload/calls.hpp"

namespace rankbar::detail {

RankbarPage read_page(const RankbarPage& page) {
  const auto load = [](auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  return {load(page.mpi_process), load(page.own_job_process), load(page.call),
          load(page.last_poll),   load(page.completed),       load(page.polls),
          load(page.caller),      load(page.parent),          {}};
}

std::optional<WaitSample> waits_in(const RankbarPage& page) {
  if (page.mpi_process <= 0) return std::nullopt;
  // The program may have overwritten the page.
  const auto known = [](std::uint32_t call) {
    return call_name(call).starts_with("MPI_") ? call : 0;
  };
  return WaitSample{known(page.call), known(page.last_poll), page.completed, page.polls, 1,
                    known(page.call) != 0 ? 1.0 : 0.0, std::nullopt,
                    // Code is loaded at random addresses, but always at the start of a page.
                    1 + static_cast<std::uint32_t>(page.caller % 4096)};
}

}  // namespace rankbar::detail

#include "inspect/mpi_sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>
#include <system_error>
#include <utility>

#include "inspect/mpi_calls.h"
#include "settings/config.hpp"

namespace rankbar::detail {
namespace {

#define RANKBAR_CALL_NAME(name, count, meaning) "MPI_" #name,
constexpr std::array call_names{"", RANKBAR_MPI_CALLS(RANKBAR_CALL_NAME)};
#undef RANKBAR_CALL_NAME

}  // namespace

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

RankbarPage SharedPage::read() const {
  const auto load = [](auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  return {load(page_->mpi_process), load(page_->has_own_job), load(page_->call),
          load(page_->last_poll),   load(page_->completed),   load(page_->polls)};
}

std::optional<MpiSample> MpiSampler::observe(double now, const RankbarPage& page) {
  constexpr double samples_in_the_share = 600;
  constexpr double longest_gap_between_polls = 2;
  if (page.mpi_process <= 0) return std::nullopt;
  // A longer gap between samples is a suspension, which does not count as waiting.
  const double gap = std::min(now - sampled_at_.value_or(now), 1.0);
  sampled_at_ = now;
  const RankbarPage last = std::exchange(last_, page);
  quiet_ += gap;
  since_poll_ = page.polls != last.polls ? 0 : since_poll_ + gap;
  if (page.completed != last.completed) {
    longest_quiet_ = std::max(longest_quiet_, std::exchange(quiet_, 0));
    since_poll_ = longest_gap_between_polls;
    ++active_samples_;
  }
  share_ += ((page.call != 0 ? 1 : 0) - share_) / std::min(++samples_, samples_in_the_share);

  // A rank that keeps testing without success waits as much as one inside MPI_Wait.
  const bool is_polling = page.call == 0 && since_poll_ < longest_gap_between_polls;
  const std::uint32_t call = is_polling ? page.last_poll : page.call;
  // At the start, most ranks may wait for long while one reads the input.
  const double grace = active_samples_ < 50 ? first_step_grace : 1;
  return MpiSample{.call = call_names[call < call_names.size() ? call : 0],
                   .share = share_,
                   .quiet = quiet_,
                   .timeout = stall_after_.value_or(
                       std::max(grace * default_stall_timeout, 2 * longest_quiet_))};
}

}  // namespace rankbar::detail

#include "measure/wait_meter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "preload/calls.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {
namespace {

// A share is over the longer of these two.
constexpr double window_checks = 600;
constexpr double window_gaps = 40;

constexpr double longest_gap_between_polls = 2;

}  // namespace

void WaitMeter::observe(double now, const std::optional<WaitSample>& sample) {
  const std::optional<WaitSample> last = std::exchange(last_, sample);
  const double passed = last ? now - sampled_at_ : 0;
  sampled_at_ = now;
  if (!sample) return;
  const WaitSample before = last.value_or(WaitSample{});
  quiet_ += passed;
  const bool stays = sample->call != 0 && sample->completed == before.completed;
  in_call_for_ = stays ? in_call_for_ + passed : 0;
  if (sample->checks > 0) {
    totals_.measured += passed;
    totals_.waited += passed * sample->waited / sample->checks;
  }
  since_poll_ = sample->polls != before.polls ? 0 : since_poll_ + passed;
  present_.checks += sample->checks;
  present_.waited += sample->waited;
  checks_ = std::min(checks_ + sample->checks, std::max(window_checks, sample->checks));
  if (checks_ > 0) recent_share_ += (sample->waited - sample->checks * recent_share_) / checks_;
  if (sample->completed == before.completed) return;
  longest_quiet_ = std::max(longest_quiet_, std::exchange(quiet_, 0));
  since_poll_ = longest_gap_between_polls;
  ++active_samples_;
  if (present_.checks >= 1) end_gap();
}

void WaitMeter::end_gap() {
  const double keep = std::exp(-std::min(present_.checks / window_checks, 1 / window_gaps));
  for (Gaps& gaps : by_length_) gaps = {gaps.count * keep, gaps.checks * keep, gaps.waited * keep};
  const std::size_t length = std::bit_width(static_cast<std::size_t>(present_.checks)) - 1;
  Gaps& similar = by_length_[std::min(length, by_length_.size() - 1)];
  similar = {similar.count + 1, similar.checks + present_.checks, similar.waited + present_.waited};
  present_ = {};
}

/// Leaves out pauses, in which one rank may well write a checkpoint while all others wait. Those
/// are the gaps that are several times as long as the usual one: the median, by time, of those that
/// recur.
WaitMeter::Gaps WaitMeter::regular_gaps() const {
  const auto recurring_checks = [](const Gaps& gaps) { return gaps.count >= 8 ? gaps.checks : 0; };
  double all = 0;
  for (const Gaps& gaps : by_length_) all += recurring_checks(gaps);
  if (all == 0) return {};
  Gaps regular;
  double passed = 0;
  for (const Gaps& gaps : by_length_) {
    regular = {regular.count + gaps.count, regular.checks + gaps.checks,
               regular.waited + gaps.waited};
    if (passed >= all / 2) break;  // one length past the median
    passed += recurring_checks(gaps);
  }
  // A program may go on to a stage without communication, of which the old gaps say nothing.
  const bool has_left_them =
      present_.checks > std::max(window_checks / 2, 8 * regular.checks / regular.count) &&
      present_.waited < 0.05 * present_.checks;
  return has_left_them ? Gaps{} : regular;
}

WaitRecord WaitMeter::share(int rank) const {
  WaitRecord share;
  if (!last_) return share;
  share.counts.ranks = 1;
  const Gaps regular = regular_gaps();
  const double waited = regular.checks > 0 ? regular.waited / regular.checks : 0;
  share.reals = {waited, waited * waited};
  share.live.least_share = {waited, rank};
  share.live.samples = regular.checks;
  share.live.recent_share = recent_share_;
  share.live.quiet = quiet_;
  // At the start, most ranks may wait for long while one reads the input.
  const double grace = active_samples_ < 50 ? first_step_grace : 1;
  share.live.timeout =
      stall_after_.value_or(std::max(grace * default_stall_timeout, 2 * longest_quiet_));

  // A rank that keeps testing without success waits as much as one inside MPI_Wait.
  const bool is_polling = last_->call == 0 && since_poll_ < longest_gap_between_polls;
  const Count call = is_polling ? last_->last_poll : last_->call;
  if (call == 0) share.live.outside = RankSpan::of(rank);
  share.counts.waiting = call == 0 ? 0 : 1;
  share.live.call = call;
  if (!last_->torch) return share;
  share.counts.using_torch = 1;
  share.counts.queueing = last_->torch->is_queueing ? 1 : 0;
  if (const auto timeout = last_->torch->timeout) {
    // That leaves time to take the stacks, and to tell someone.
    const double overdue = std::max(*timeout / 2, 0.8 * *timeout - 10);
    if (in_call_for_ > overdue) share.live.overdue = overdue;
  }
  return share;
}

}  // namespace rankbar::detail

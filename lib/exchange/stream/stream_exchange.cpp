#include "exchange/stream/stream_exchange.hpp"

#include <algorithm>
#include <utility>

#include "exchange/stream/staging_access.hpp"
#include "record/freshness.hpp"
#include "record/packing.hpp"
#include "record/pass_totals.hpp"
#include "system/format.hpp"
#include "system/worker.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

void give_up_on(const std::shared_ptr<StreamTransport>& transport) noexcept {
  try {
    Worker worker;
    if (worker.post([transport] { transport->abandon(); })) return worker.drain(5);
  } catch (const std::bad_alloc&) {
    // It must be done, or the application's stream stays held up.
  }
  transport->abandon();
}

StreamExchange::StreamExchange(std::shared_ptr<StreamTransport> transport, LocalState& local,
                               const Config& config, Warn warn)
    : transport_(std::move(transport)),
      warn_(std::move(warn)),
      interval_(config.interval()),
      timeout_(peer_timeout(config)),
      driver_(*transport_, warn_, interval_),
      local_(local),
      rounds_(transport_->size(), 1) {}

/// An exchange that a peer never joins would hold up the application's stream for good.
void StreamExchange::check_health(double now) {
  driver_.rethrow();
  transport_->check_health();
  StagingBuffer& staging = transport_->staging();
  // In a group, NCCL's kernels run only after ours. They may then wait though the exchange has
  // ended, so every rank must notice this by itself, whatever it has staged.
  if (read_word(staging.missed_ranks) != 0) {
    throw std::runtime_error(
        "an exchange has not reached all ranks, as happens if nccl::step is called inside a group");
  }
  const StagingBuffer::Word ended = read_word(staging.ended);
  const StagingBuffer::Word begun = read_word(staging.begun);
  // Time in which the job was suspended does not count.
  const double passed = std::min(now - std::exchange(checked_at_, now), 1.0);
  const bool same = std::exchange(waiting_exchange_, begun) == begun;
  waited_ = same && begun > ended ? waited_ + passed : 0;
  if (waited_ < timeout_) return;
  if (transport_->rank() != 0) throw PeerAbandoned();
  throw std::runtime_error(format_text(
      "an exchange has waited {} for a rank that has failed or does not call nccl::step",
      duration_text(timeout_)));
}

bool StreamExchange::read_round(double now) {
  const std::optional<PackedRecord> packed = read_result(transport_->staging(), sequence_);
  if (!packed) return false;
  const Unpacked merged = unpack(*packed);
  repeating_ = !merged.same_passes;
  if (repeating_) {
    catch_up(own_, merged.record);
    return true;
  }
  const std::lock_guard lock(local_.mutex);
  round_gap_ = std::max(now - round_time_, 0.9 * round_gap_);
  round_time_ = sampled_at_;
  rounds_.absorb({merged.record}, local_.labels, round_time_);
  return true;
}

void StreamExchange::warn_if_never_stepped(double now, const Snapshot& own) {
  if (transport_->rank() != 0 || closing_ || driver_.has_stepped()) return;
  const bool counting = std::ranges::any_of(own.of<BarRecord>(), [](const auto& bar) {
    return is_running(bar.second.value) &&
           bar.second.value.latest.counts.count > bar.second.value.latest.counts.initial;
  });
  if (!counting_since_ && counting) counting_since_ = now;
  if (counting_since_ && now - *counting_since_ > 50 * interval_) {
    warn_("steps",
          "no progress can be shown yet, since over NCCL it travels only in "
          "nccl::step; call that on every rank at every step");
  }
}

/// An input that is still staged is brought up to date, as the next exchange may be a long way off.
void StreamExchange::stage_round(double now, bool is_new) {
  staged_at_ = now;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    own_job_ = job_in(own);
    warn_if_never_stepped(now, own);
    if (!is_new && (repeating_ || own_job_.counts.closed > 0)) return;
    if (!repeating_) {
      own_ = (is_new ? rounds_.fill(own, local_.labels, false)
                     : rounds_.refill(own, local_.labels))[0];
      catch_up(own_, rounds_.known_passes());
      sampled_at_ = now;
    }
  }
  if (is_new) ++sequence_;
  stage_input(transport_->staging(), sequence_, pack(own_));
}

/// One exchange at a time, and only once the application's have run: the round on which all ranks
/// leave is then the last that any rank has enqueued.
Exchange::Result StreamExchange::close_step(double now) {
  if (!closing_since_) closing_since_ = now;
  if (transport_->idle()) {
    const bool has_result = read_round(now);
    if (rounds_.over()) return {now, Stage::over};
    if (has_result || sequence_ == 0) stage_round(now, true);
    transport_->enqueue(transport_->own_stream(), {});
    closing_since_ = now;
  }
  return {now + std::clamp((now - *closing_since_) / 4, 0.0001, 0.02)};
}

Exchange::Result StreamExchange::step(const Input& input) {
  const double now = input.now;
  if (input.is_awaited && !std::exchange(closing_, true)) driver_.stop();
  check_health(now);
  if (closing_) return close_step(now);
  Result result{now + std::min(interval_ / 2, 0.1)};
  if (local_.closed()) return result;
  result.has_new_view = read_round(now);
  const bool is_new = result.has_new_view || sequence_ == 0;
  if (is_new || now >= staged_at_ + interval_) stage_round(now, is_new);
  return result;
}

void StreamExchange::end(bool after_fault) noexcept {
  driver_.give_up();
  if (!after_fault) return transport_->release();
  give_up_on(transport_);
}

JobView StreamExchange::view(double now) {
  if (rounds_.over()) return {rounds_.merged(), {}};
  Coverage coverage{.age = now - oldest_update_time(rounds_.merged(), round_time_)};
  coverage.complete =
      now - round_time_ < freshness_timeout(std::max(interval_, round_gap_), network_delay);
  // When the steps stop, so do the rounds, and this rank has only itself to go by.
  if (own_job_.counts.running > 0 && now - round_time_ > *own_job_.live.quiet / 2) {
    if (at_standstill(own_job_)) coverage.complete = false;
    if (!coverage.complete) coverage.heard = own_job_;
    coverage.why_unheard = "over NCCL the ranks are heard only while they step";
  }
  return {rounds_.merged(), coverage};
}

}  // namespace rankbar::detail

#include "rounds/stream/stream_exchange.hpp"

#include <algorithm>
#include <utility>

#include "os/format.hpp"
#include "os/worker.hpp"
#include "record/freshness.hpp"
#include "record/packing.hpp"
#include "record/pass_totals.hpp"
#include "rounds/stream/staging_access.hpp"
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
                               const Config& config, Warn warn, LinkEnds link)
    : transport_(std::move(transport)),
      warn_(std::move(warn)),
      interval_(config.interval()),
      timeout_(peer_timeout(config)),
      link_(std::move(link)),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      driver_(*transport_, warn_, interval_),
      local_(local),
      rounds_(ranks_, 1),
      updates_(ranks_, local.labels, local.locations) {
  if (link_.client) sender_.emplace(link_.client, local, rank_, ranks_);
}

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
  const double running_time = now - local_.suspended();
  const double passed = running_time - std::exchange(checked_at_, running_time);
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
      own_ = (is_new ? rounds_.fill(own, local_.labels) : rounds_.refill(own, local_.labels))[0];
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

double StreamExchange::use_link(double now) {
  const std::lock_guard lock(local_.mutex);
  const bool overdue = now - round_time_ > 2 * interval_ + 1 && !rounds_.all_closed();
  const double period = update_period(ranks_, interval_, now);
  if (link_.server) {
    link_.server->expect_updates(overdue ? std::optional(period) : std::nullopt);
    for (const Link::Message& message : link_.server->receive(Topic::update))
      updates_.put(decode_update(message.bytes), message.time);
  }
  if (!sender_) return never;
  link_.client->watch_rank_0(rank_ == 1 && overdue);
  if (sender_->is_due(now, overdue)) sender_->send(local_.own(rounds_.merged()), now, period);
  return never;  // the next step comes soon enough
}

JobView StreamExchange::view(double now) {
  if (rounds_.over()) return {rounds_.merged(), {}};
  Coverage coverage{.age = now - oldest_update_time(rounds_.merged(), round_time_)};
  const bool has_stopped =
      own_job_.counts.running > 0 && now - round_time_ > *own_job_.live.quiet / 2;
  coverage.complete =
      now - round_time_ < freshness_timeout(std::max(interval_, round_gap_), network_delay) &&
      !(has_stopped && at_standstill(own_job_));
  if (rank_ == 1 && link_.client) add_silent_rank_0(coverage, *link_.client, local_);
  if (link_.server) {
    add_silent_ranks(coverage, *link_.server, now, [&](double seconds) {
      return has_stopped_with_them(own_job_, std::min(seconds, now - round_time_));
    });
    coverage.silent_for = std::min(coverage.silent_for, now - round_time_);
  }
  coverage.complete = coverage.complete && coverage.silent.empty();
  if (coverage.complete || !has_stopped) return {rounds_.merged(), coverage};
  if (rank_ == 0) {
    const Snapshot& own = local_.own(rounds_.merged());
    updates_.merge_changes(&own);
    const double fresh_for =
        freshness_timeout(update_period(ranks_, interval_, now), network_delay);
    UpdateTable::View view = updates_.view(now, fresh_for, &own, 0);
    if (view.coverage.complete && coverage.silent.empty())
      return {std::move(view.merged), std::move(view.coverage)};
  }
  coverage.heard = own_job_;
  coverage.stalls_unheard = true;
  return {rounds_.merged(), coverage};
}

}  // namespace rankbar::detail

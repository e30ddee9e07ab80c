#include "exchange/store/store_exchange.hpp"

#include <algorithm>

#include "exchange/rounds/reporter.hpp"

namespace rankbar::detail {
namespace {

constexpr double read_timeout = 30;
constexpr double last_read_timeout = 0.1;
constexpr double start_up_allowance = 10;  // for ranks that have yet to write at all
constexpr double exit_allowance = 2;       // for those that write only as they exit

}  // namespace

/// Until this rank's next snapshot, rank 0 would show a new pass as one that covers only some
/// ranks.
bool StoreExchange::snapshot_due(double now) {
  const bool due = client_->snapshot_due(now) ||
                   (pass_changed_ && client_->may_send(now) && early_snapshots_.take_token(now));
  if (due) pass_changed_ = false;
  return due;
}

Report StoreExchange::own_report() {
  const Snapshot& own = local_.own(view_.merged);
  return full_report(rank_, own, local_.labels, nullptr);
}

const SnapshotAggregator::View& StoreExchange::aggregate(double now) {
  if (now >= view_expires_) {
    aggregator_.put({{ranks_, local_.pid, host_, interval_, own_report()}, now, {now, interval_}});
    view_ = aggregator_.view(now, listening_);
    viewed_at_ = now;
    // A read brings a new view sooner, unless the store hangs.
    view_expires_ = rank_ == 0 && ranks_ > 1 ? now + 2 * merge_period(ranks_) : 0;
  }
  return view_;
}

JobView StoreExchange::view(double now) {
  JobView view = aggregate(now);
  if (view_.alive > 1) view.coverage.age += now - viewed_at_;
  rank_0_.add_to(view.coverage);
  if (unheard_take_no_part_) view.coverage.absent = view_.unheard;
  return view;
}

/// Whether ranks that have never written may still do so.
bool StoreExchange::expects_more_ranks(double now) {
  if (!waiting_.may_be_starting) return true;
  // Ranks on other hosts cannot be seen, and a large job's ranks write one after another.
  const double usual_delay =
      1 + 2 * (snapshot_period(ranks_, interval_, 0) - snapshot_period(2, interval_, 0));
  if (now > may_start_until_ - 0.2 && waiting_.may_be_starting()) may_start_until_ = now + 0.3;
  return listening_.until < std::max({usual_delay, may_start_until_, *closed_at_});
}

/// Whether rank 0, which has closed, goes on waiting for the others.
Exchange::Stage StoreExchange::stage_of_peers(const Input& input) {
  const double now = input.now;
  // The launcher may be ending this rank because another has failed, whose exit code then counts.
  if (rank_ == 0 && local_.program() && listening_.until < *closed_at_ &&
      now < *closed_at_ + last_read_timeout) {
    return Stage::running;
  }
  // A rank that has failed is on its way out, and the launcher is waiting to hear of that.
  if (rank_ != 0 || has_failed_ || !input.waits_for_peers || client_->cannot_read() ||
      client_->cannot_write())
    return Stage::over;
  if (now - listening_.until > read_timeout + 2 * client_->read_period()) return Stage::over;
  const SnapshotAggregator::View& seen = aggregate(now);
  const JobRecord& job = job_in(seen.merged);
  // A large job's ranks may write minutes apart, if they share no host.
  const double period = snapshot_period(ranks_, interval_, 0);
  const std::optional<double>& timeout = waiting_.timeout;
  const double expected_by =
      std::max(start_up_allowance + 2 * period, *closed_at_ + (timeout ? exit_allowance : 0));
  const bool expects_unheard = waiting_.for_unheard == Waiting::ForUnheard::always ||
                               (waiting_.for_unheard == Waiting::ForUnheard::if_any_has_a_bar &&
                                !seen.merged.of<BarRecord>().empty());
  if (expects_unheard && seen.unheard > 0 && listening_.until < expected_by &&
      expects_more_ranks(now))
    return Stage::running;
  unheard_take_no_part_ = waiting_.may_be_starting != nullptr;
  if (seen.alive == 0) return Stage::over;
  const bool all_deferred = seen.alive == seen.deferred;
  if (all_deferred && !input.is_awaited) return Stage::deferred;

  if (!waiting_since_ || std::exchange(closed_ranks_, job.counts.closed) != job.counts.closed)
    waiting_since_ = now;
  const double quiet = std::min(job.live.quiet.get().value_or(now), now - *waiting_since_);
  if (timeout && quiet > std::max(*timeout, 3 * *job.live.usual_gap) + period) return Stage::over;
  return all_deferred ? Stage::deferred : Stage::running;
}

Exchange::Result StoreExchange::step(const Input& input) {
  const double now = input.now;
  pass_changed_ = pass_changed_ || input.pass_changed;
  if (std::exchange(is_awaited_, input.is_awaited) != input.is_awaited) waiting_since_.reset();
  const bool closing = local_.closed() && !closed_at_;
  if (closing) closed_at_ = now;
  const std::lock_guard lock(local_.mutex);
  if (closing) view_expires_ = 0;
  if (!client_) return {now + 3600, closed_at_ ? Stage::over : Stage::running};
  if (closing || (!closed_at_ && snapshot_due(now))) {
    Report report = own_report();
    has_failed_ = report.news.of<JobRecord>()[job_key].now.value.counts.failed > 0;
    client_->send(std::move(report), now);
  }
  if (rank_ == 0) {
    AsyncStoreClient::Received collected =
        client_->collect(now, closed_at_ && now < *closed_at_ + 1);
    if (collected.is_new_run) aggregator_.clear();
    if (collected.has_read) view_expires_ = 0;
    for (ReceivedSnapshot& received : collected.snapshots) {
      if (received.snapshot.report.rank != 0) aggregator_.put(std::move(received));
    }
    listening_ = client_->listening();
  }
  if (rank_ == 1) rank_0_.update(now, !closed_at_, *client_, local_);
  if (!closed_at_) {
    if (rank_ != 0) return {std::min(client_->next_snapshot(), now + interval_)};
    return {client_->next_collect(now), Stage::running, ranks_ >= large_job && view_expires_ == 0};
  }
  const bool sent = client_->all_sent() || client_->is_stuck(now);
  const Stage stage = sent ? stage_of_peers(input) : Stage::running;
  if (stage == Stage::over) view_expires_ = 0;
  return {now + std::clamp((now - *closed_at_) / 4, 0.001, 0.05), stage};
}

}  // namespace rankbar::detail

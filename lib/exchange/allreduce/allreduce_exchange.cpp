#include "exchange/allreduce/allreduce_exchange.hpp"

#include <algorithm>

#include "record/bytes.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

AllreduceExchange::AllreduceExchange(std::unique_ptr<Transport> transport, LocalState& local,
                                     Options options)
    : transport_(std::move(transport)),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      interval_(options.interval),
      longest_interval_(options.longest_interval),
      any_polled_(options.any_polled),
      channels_(std::move(options.channels)),
      reporter_(rank_, ranks_, interval_),
      local_(local),
      rounds_(ranks_, Rounds::most_pages_at_close),
      fallback_(std::move(options.fallback)) {}

/// The time from the last completed round to the next. It grows smoothly, so that ranks whose
/// clocks differ a little still start their rounds together.
double AllreduceExchange::round_interval() const {
  return std::clamp(round_time_ / 100, interval_, longest_interval_);
}

double AllreduceExchange::overdue_since() const {
  return round_time_ + round_interval() + std::max(0.5, interval_ / 4);
}

/// A rank with much to report sends several messages at once, and less often.
double AllreduceExchange::longest_report_period() const {
  return std::max(report_period(ranks_, interval_),
                  report_period(ranks_ * most_messages_per_report, interval_) / 2);
}

void AllreduceExchange::receive_messages(double now) {
  // A polled rank 0 may step seldom, and must then take all that has come in the meantime.
  const double most = 64 + 2 * reports_per_second * (now - std::exchange(last_step_, now));
  for (int i = 0; i < most; ++i) {
    const auto message = transport_->receive();
    if (!message) break;
    ByteReader in{*message};
    if (const auto type = in.take<MessageType>(); type != MessageType::report) {
      for (const auto& channel : channels_) channel->accept(type, in.rest);
      continue;
    }
    Report report = decode_report(in.rest);
    const std::lock_guard lock(local_.mutex);
    overlay_.add_report(std::move(report), local_.labels, now);
  }
  const bool has_undelivered = rank_ == 1 && now > overdue_since() && transport_->in_flight() > 0;
  const std::lock_guard lock(local_.mutex);
  if (!has_undelivered) delivered_at_ = now;
  // After a suspension it is this rank that was away, not the others.
  if (now - listening_.until > 1) listening_.since = now;
  listening_.until = now;
}

bool AllreduceExchange::finish_round(double now) {
  const Pages* merged = transport_->poll_round();
  if (merged == nullptr) return false;
  in_round_ = false;
  const std::lock_guard lock(local_.mutex);
  round_time_ = std::min(now, next_round_);
  rounds_.absorb(*merged, local_.labels, round_time_);
  overlay_.drop_superseded(rounds_.merged());

  // All ranks end a round at about the same time, so they start the next one together too.
  double gap = round_interval() / static_cast<double>(std::min<std::size_t>(rounds_.turns(), 4));
  // Subtract half the latency, so that start times converge.
  gap -= std::clamp(now - next_round_, 0.0, gap) / 2;
  if (rounds_.has_backlog()) gap = std::min(interval_, 0.2) / 8;
  if (rounds_.all_closed() || now - next_round_ > round_interval()) gap = 0;
  next_round_ = now + gap;
  return true;
}

void AllreduceExchange::start_round() {
  const bool messages_in_flight = transport_->in_flight() > 0;
  Pages pages;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    pages = rounds_.fill(own, local_.labels, messages_in_flight);
  }
  transport_->start_round(std::move(pages));
  in_round_ = true;
}

void AllreduceExchange::send_reports(double now, bool pass_ended) {
  end_unreported_ = end_unreported_ || pass_ended;
  const bool my_turn = reporter_.due(now, now > overdue_since());
  if (!my_turn && !end_unreported_) return;
  // Reports that rank 0 has not received pile up in its MPI library.
  const std::size_t most_in_flight = end_unreported_ ? 32 : 8;
  if (transport_->in_flight() >= most_in_flight) return;
  end_unreported_ = false;
  std::vector<Report> reports;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    reports = reporter_.compose(now, own, local_.labels, rounds_);
  }
  for (const Report& report : reports)
    transport_->send(0, ByteWriter().put(MessageType::report).bytes + encode(report));
}

double AllreduceExchange::next_step(double now) const {
  if (!in_round_) {
    if (local_.closed()) return now;
    return channels_.empty() ? next_round_ : std::min(next_round_, now + 0.5);
  }
  if (rounds_.all_closed()) return now + std::clamp((now - next_round_) / 4, 0.0001, 0.02);
  return now + (now < next_round_ ? std::min(0.01, next_round_ - now)
                                  : std::clamp((now - next_round_) / 8, 0.001, 0.02));
}

Exchange::Stage AllreduceExchange::stage() const {
  const JobRecord::Counts& job = job_in(rounds_.merged()).counts;
  const bool deferred = job.deferred > 0 && job.deferred + job.closed == ranks_;
  return deferred ? Stage::deferred : Stage::running;
}

Exchange::Result AllreduceExchange::step(const Input& input) {
  const double now = input.now;
  receive_messages(now);
  bool finished = in_round_ && finish_round(now);
  // A closed rank starts each round at once, so that it never delays the last rank to close.
  if (!rounds_.over() && !in_round_ && (now >= next_round_ || local_.closed())) {
    start_round();
    finished = finish_round(now) || finished;  // the others may all have been waiting for this rank
  }
  if (rounds_.over()) return {now, Stage::over, finished};
  if (rank_ != 0 && !rounds_.may_be_last()) send_reports(now, input.pass_ended);
  for (const auto& channel : channels_) {
    if (!rounds_.all_closed()) channel->send_some(*transport_);
  }
  return {next_step(now), stage(), finished};
}

void AllreduceExchange::run_fallback(double now) {
  const std::lock_guard lock(local_.mutex);
  if (!fallback_ || rounds_.all_closed()) return;
  if (rank_ == 0 && now > overdue_since()) {
    for (ReceivedSnapshot& received : fallback_->collect(now).snapshots) {
      Report& report = received.snapshot.report;
      if (report.rank == 0) continue;
      heartbeats_[report.rank] = received.heartbeat;
      overlay_.add_report(std::move(report), local_.labels, received.time);
    }
    listening_.until = std::max(listening_.until, fallback_->listening().until);
  }
  if (rank_ == 1) rank_0_.update(now, now > overdue_since(), *fallback_, local_);
  // A rank's first snapshot shows that it shares the directory, and rank 0's that the disk has
  // room.
  const bool wanted = !fallback_->has_sent() || now >= overdue_since() + fallback_->offset();
  if (wanted && fallback_->snapshot_due(now)) {
    const Snapshot& own = local_.own(rounds_.merged());
    fallback_->send(full_report(rank_, own, local_.labels, &rounds_), now);
  }
}

void AllreduceExchange::end(bool after_fault) noexcept {
  if (after_fault && transport_) transport_->abandon();
  transport_.reset();
  std::unique_lock lock(local_.mutex);
  const std::unique_ptr<AsyncStoreClient> fallback = std::move(fallback_);
  lock.unlock();
  if (fallback) fallback->clean_up();
}

/// A polled rank may make no MPI call for a long time. Only the fallback store can show that it is
/// silent, and only if the rank has been heard there before.
bool AllreduceExchange::is_silent(int rank, double heard_at) const {
  const double expected_since = std::max(overdue_since(), heard_at);
  if (!any_polled_)
    return Heartbeat{expected_since, longest_report_period(), false, network_delay}.is_silent(
        listening_);
  const auto found = heartbeats_.find(rank);
  if (!fallback_ || found == heartbeats_.end()) return false;
  Heartbeat last = found->second;
  last.time = std::max(last.time, expected_since);
  last.period = std::max(last.period, fallback_->period(fallback_->listening().until));
  return last.is_silent(fallback_->listening());
}

void AllreduceExchange::find_silent_ranks(double now, Coverage& coverage) const {
  if (rounds_.all_closed() || now - overdue_since() < network_delay) return;
  for (int rank = 1; rank < ranks_; ++rank) {
    const auto reports = overlay_.by_rank().find(rank);
    const double heard_at =
        std::max(round_time_, reports == overlay_.by_rank().end() ? 0 : reports->second.heard_at);
    if (!is_silent(rank, heard_at)) continue;
    coverage.silent.push_back(rank);
    coverage.silent_for = std::max(coverage.silent_for, now - heard_at);
  }
}

/// On rank 1. A rank 0 that has a thread in MPI receives each report at once.
void AllreduceExchange::find_silent_rank_0(Coverage& coverage) const {
  rank_0_.add_to(coverage);
  const Heartbeat received{delivered_at_, longest_report_period(), false, network_delay};
  if (any_polled_ || !local_.stands_still() || !received.is_silent(listening_)) return;
  coverage.silent = {0};
  coverage.silent_for = listening_.until - std::max(delivered_at_, listening_.since);
}

/// Where some ranks are not heard, rank 0 decides about a stall from itself and those that are.
void AllreduceExchange::judge_by_heard_ranks(double now, const Snapshot& own,
                                             Coverage& coverage) const {
  const double period = std::max(longest_report_period(), fallback_ ? fallback_->period(now) : 0);
  JobRecord heard;
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    if (now - reports.heard_at < freshness_timeout(period, network_delay))
      merge(heard, job_of(reports));
  }
  if (heard.counts.ranks == ranks_) return;
  // A rank that is known to share the directory is about to be heard, or to be found silent.
  const bool will_know_soon =
      !heartbeats_.empty() && now - overdue_since() < freshness_timeout(2 * period);
  const bool stalled = any_polled_ && !coverage.complete && !will_know_soon &&
                       heard.counts.expected > 0 && at_standstill(heard);
  const bool in_lockstep = std::ranges::any_of(own.of<BarRecord>(), [](const auto& bar) {
    return is_running(bar.second.value) && work_of(bar.second.value.latest) == Work::lockstep;
  });
  if (stalled || in_lockstep || !coverage.silent.empty()) coverage.heard = heard;
  if (stalled) {
    coverage.why_unheard =
        "not all ranks can be heard, which takes MPI_THREAD_MULTIPLE or a RANKBAR_DIR that they "
        "can all write to";
  }
}

JobView AllreduceExchange::view(double now) {
  if (rounds_.over()) return {rounds_.merged(), {}};
  const bool overdue = now > overdue_since();
  const Snapshot* own = overdue && rank_ == 0 ? &local_.own(rounds_.merged()) : nullptr;
  if (own != nullptr)
    overlay_.add_report(full_report(rank_, *own, local_.labels, &rounds_), local_.labels, now);
  overlay_.drop_superseded(
      rounds_.merged());  // a report may be older than the last round when it comes
  Coverage coverage{.age = now - round_time_, .complete = !overdue};
  if (!overdue) coverage.round_interval = round_interval();
  coverage.needs_polling = any_polled_ && (ranks_ == 1 || std::ssize(heartbeats_) < ranks_ - 1);
  if (overlay_.by_rank().empty()) {
    coverage.age = now - oldest_update_time(rounds_.merged(), round_time_);
    if (rank_ == 1 && overdue) find_silent_rank_0(coverage);
    return {rounds_.merged(), coverage};
  }

  Snapshot merged = overlay_.without_reported(rounds_.merged());
  if (overdue) {
    find_silent_ranks(now, coverage);
    const JobRecord::Counts rest = job_in(merged).counts;
    double oldest = rest.busy > 0 && coverage.silent.empty() ? round_time_ : listening_.until;
    for (const auto& [rank, reports] : overlay_.by_rank()) {
      if (job_of(reports).counts.busy > 0 && !std::ranges::binary_search(coverage.silent, rank))
        oldest = std::min(oldest, reports.heard_at);
    }
    coverage.age = now - std::max(oldest, round_time_);
    coverage.complete = coverage.silent.empty() && rest.running == 0 &&
                        coverage.age < freshness_timeout(longest_report_period(), polling_delay);
    if (own != nullptr) judge_by_heard_ranks(now, *own, coverage);
  }
  if (!coverage.silent.empty()) forget_rates(merged);
  overlay_.add_to(merged);
  if (overdue) {
    // Each rank has compared itself with the others as they were in the last round.
    for (auto& [key, bar] : merged.of<BarRecord>()) bar.value.latest.forecast.peaks.slow = {};
  }
  return {std::move(merged), coverage};
}

}  // namespace rankbar::detail

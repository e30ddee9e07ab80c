#include "exchange/allreduce/allreduce_exchange.hpp"

#include <algorithm>

#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

constexpr int least_reports_a_step = 64;
// Reports that rank 0 has not taken pile up in its MPI library, so each rank has only so many out.
constexpr std::size_t most_in_flight = 8;
constexpr std::size_t most_in_flight_at_an_end = 32;

}  // namespace

AllreduceExchange::AllreduceExchange(std::unique_ptr<Transport> transport,
                                     std::unique_ptr<AsyncStoreClient> client, LocalState& local,
                                     double interval, bool any_polled)
    : transport_(std::move(transport)),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      interval_(interval),
      any_polled_(any_polled),
      reporter_(rank_, ranks_, interval),
      local_(local),
      rounds_(ranks_, Rounds::most_pages_at_close),
      client_(std::move(client)) {}

Exchange::Stage AllreduceExchange::stage() const {
  if (rounds_.over()) return Stage::over;
  const JobRecord::Counts& job = job_in(rounds_.merged()).counts;
  const bool deferred = job.deferred > 0 && job.deferred + job.closed == ranks_;
  return deferred ? Stage::deferred : Stage::running;
}

double AllreduceExchange::overdue_since() const {
  return round_time_ + interval_ + std::max(0.5, interval_ / 4);
}

/// With room for one to be late.
double AllreduceExchange::longest_between_reports() const {
  return std::max(3 * report_period(ranks_, interval_),
                  1.5 * report_period(ranks_ * most_messages_a_turn, interval_));
}

void AllreduceExchange::receive_reports(double now) {
  // A polled rank 0 may come by seldom, and must then take what has come in the meantime.
  const double most = least_reports_a_step + 2 * reports_per_second * (now - last_step_);
  last_step_ = now;
  for (int i = 0; i < most; ++i) {
    const auto bytes = transport_->receive();
    if (!bytes) break;
    Report report = decode_report(*bytes);
    const std::lock_guard lock(local_.mutex);
    overlay_.enter(std::move(report), local_.labels, now);
  }
  const std::lock_guard lock(local_.mutex);
  // After a suspension it is this rank that was away, not the others.
  if (now - listened_at_ > 1) listening_since_ = now;
  listened_at_ = now;
}

void AllreduceExchange::finish_round(double now) {
  const Pages* merged = transport_->poll_round();
  if (merged == nullptr) return;
  in_round_ = false;
  const std::lock_guard lock(local_.mutex);
  round_time_ = std::min(now, next_round_);
  rounds_.absorb(*merged, local_.labels, round_time_);
  overlay_.settle(rounds_.merged());
  has_news_ = true;

  // All ranks end a round at about the same time, so they start the next one together too.
  double gap = interval_ / static_cast<double>(std::min<std::size_t>(rounds_.turns(), 4));
  // A long round has aged the counts already. Only half is made up, lest an early rank stay early.
  gap -= std::clamp(now - next_round_, 0.0, gap) / 2;
  if (rounds_.has_backlog()) gap = std::min(interval_, 0.2) / 8;
  if (rounds_.all_closed() || now - next_round_ > interval_) gap = 0;
  next_round_ = now + gap;
}

/// A closed rank has nothing to wait for, and must not delay the last to close.
double AllreduceExchange::next_start(double now) const {
  return local_.closed() ? now : next_round_;
}

void AllreduceExchange::start_round() {
  const bool reports_in_flight = transport_->in_flight() > 0;
  Pages pages;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    pages = rounds_.fill(own, local_.labels, reports_in_flight);
  }
  transport_->start_round(std::move(pages));
  in_round_ = true;
}

void AllreduceExchange::send_reports(double now, bool pass_ended) {
  end_unreported_ = end_unreported_ || pass_ended;
  const bool my_turn = reporter_.due(now, now > overdue_since());
  if (!my_turn && !end_unreported_) return;
  if (transport_->in_flight() >= (end_unreported_ ? most_in_flight_at_an_end : most_in_flight))
    return;
  end_unreported_ = false;
  std::vector<Report> reports;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    reports = reporter_.compose(now, own, local_.labels, rounds_);
  }
  for (const Report& report : reports) transport_->send(encode(report));
}

double AllreduceExchange::step(double now, bool pass_ended) {
  receive_reports(now);
  if (in_round_) finish_round(now);
  if (!rounds_.over() && !in_round_ && now >= next_start(now)) {
    start_round();
    finish_round(now);  // the others may all have been waiting for this rank
  }
  if (rounds_.over()) return now;
  if (rank_ != 0 && !rounds_.may_be_last()) send_reports(now, pass_ended);

  if (!in_round_) return next_start(now);
  if (rounds_.all_closed()) return now + std::clamp((now - next_round_) / 4, 0.0001, 0.02);
  return now + (now < next_round_ ? std::min(0.01, next_round_ - now)
                                  : std::clamp((now - next_round_) / 8, 0.001, 0.02));
}

void AllreduceExchange::tend(double now) {
  const std::lock_guard lock(local_.mutex);
  if (!client_ || rounds_.all_closed()) return;
  const bool overdue = now > overdue_since();
  if (overdue && rank_ == 0) {
    for (ReceivedSnapshot& received : client_->collect(now).snapshots) {
      if (received.snapshot.report.rank == 0) continue;
      heartbeats_[received.snapshot.report.rank] = received.sign;
      overlay_.enter(std::move(received.snapshot.report), local_.labels, received.time);
    }
    listened_at_ = std::max(listened_at_, client_->listening().until);
  }
  // A rank's first letter shows that it shares the directory, and rank 0's that it has room.
  const bool wanted = !client_->has_sent() || now >= overdue_since() + client_->offset();
  if (wanted && client_->snapshot_due(now)) {
    const Snapshot& own = local_.own(rounds_.merged());
    client_->send(full_report(rank_, own, local_.labels, &rounds_), now);
  }
}

void AllreduceExchange::end(bool after_fault) noexcept {
  if (after_fault && transport_) transport_->abandon();
  transport_.reset();
  std::unique_lock lock(local_.mutex);
  const std::unique_ptr<AsyncStoreClient> client = std::move(client_);
  lock.unlock();
  if (client) client->clean_up();
}

/// A polled rank need not speak over MPI, and may not share the directory.
bool AllreduceExchange::is_silent(int rank, double heard_at) const {
  if (!any_polled_) {
    const double since = std::max({overdue_since(), listening_since_, heard_at});
    return listened_at_ - since >= 2 + longest_between_reports();
  }
  const auto sign = heartbeats_.find(rank);
  if (!client_ || sign == heartbeats_.end()) return false;
  Listening listening = client_->listening();
  listening.since = std::max({listening.since, overdue_since(), heard_at});
  Heartbeat last = sign->second;
  last.period = std::max(last.period, client_->period(listening.until));
  return last.is_silent(listening);
}

void AllreduceExchange::find_silent_ranks(double now, Coverage& coverage) const {
  if (rounds_.all_closed() || now - overdue_since() < 2) return;
  for (int rank = 1; rank < ranks_; ++rank) {
    const auto reports = overlay_.by_rank().find(rank);
    const double heard_at =
        std::max(round_time_, reports == overlay_.by_rank().end() ? 0 : reports->second.heard_at);
    if (!is_silent(rank, heard_at)) continue;
    coverage.silent.push_back(rank);
    coverage.silent_for = std::max(coverage.silent_for, now - heard_at);
  }
}

/// Where some ranks are not heard, rank 0 goes by its own clock and by those that are.
void AllreduceExchange::judge_by_heard_ranks(double now, const Snapshot& own,
                                             Coverage& coverage) const {
  const double recent = std::max(longest_between_reports(), client_ ? 2 * client_->period(now) : 0);
  JobRecord heard;
  for (const auto& [rank, reports] : overlay_.by_rank()) {
    if (now - reports.heard_at < recent + 1) merge(heard, job_of(reports));
  }
  if (heard.counts.ranks == ranks_) return;
  // A rank that is known to share the directory is about to be heard, or to be found silent.
  const bool verdict_near =
      !heartbeats_.empty() && now - overdue_since() < freshness_timeout(recent);
  const bool stalled = any_polled_ && !coverage.complete && !verdict_near &&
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

void AllreduceExchange::look(double now, const Viewer& viewer) {
  if (rounds_.over()) return viewer(rounds_.merged(), {});
  const bool overdue = now > overdue_since();
  const Snapshot* own = overdue && rank_ == 0 ? &local_.own(rounds_.merged()) : nullptr;
  if (own != nullptr) {
    overlay_.enter(full_report(rank_, *own, local_.labels, &rounds_), local_.labels, now);
  }
  overlay_.settle(rounds_.merged());  // a report may be older than the last round when it comes
  Coverage coverage{.age = now - round_time_, .complete = !overdue};
  coverage.all_share_a_directory = ranks_ > 1 && std::ssize(heartbeats_) == ranks_ - 1;
  if (overlay_.by_rank().empty()) {
    coverage.age = now - oldest_news(rounds_.merged(), round_time_);
    return viewer(rounds_.merged(), coverage);
  }

  Snapshot snapshot = overlay_.rest_of(rounds_.merged());
  if (overdue) {
    find_silent_ranks(now, coverage);
    const JobRecord::Counts rest = job_in(snapshot).counts;
    double oldest = rest.busy > 0 && coverage.silent.empty() ? round_time_ : listened_at_;
    for (const auto& [rank, reports] : overlay_.by_rank()) {
      if (job_of(reports).counts.busy > 0 && !std::ranges::binary_search(coverage.silent, rank)) {
        oldest = std::min(oldest, reports.heard_at);
      }
    }
    coverage.age = now - std::max(oldest, round_time_);
    coverage.complete = coverage.silent.empty() && rest.running == 0 &&
                        coverage.age < 10 + longest_between_reports();
    if (own != nullptr) judge_by_heard_ranks(now, *own, coverage);
  }
  if (!coverage.silent.empty()) forget_rates(snapshot);
  overlay_.add_to(snapshot);
  if (overdue) {
    // Each rank has compared itself with the others as they were in the last round.
    for (auto& [key, bar] : snapshot.of<BarRecord>()) bar.value.latest.forecast.peaks.slow = {};
  }
  viewer(snapshot, coverage);
}

}  // namespace rankbar::detail

#include "job/round_exchange.hpp"

#include <algorithm>

#include "estimate/pass_totals.hpp"

namespace rankbar::detail {
namespace {

constexpr int least_reports_a_step = 64;
// Reports that rank 0 has not taken pile up in its MPI library, so each rank has only so many out.
constexpr std::size_t most_in_flight = 8;
constexpr std::size_t most_in_flight_at_an_end = 32;

}  // namespace

RoundExchange::RoundExchange(std::unique_ptr<Transport> transport, std::unique_ptr<Courier> courier,
                             Desk& desk, double interval, bool any_polled)
    : transport_(std::move(transport)),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      interval_(interval),
      any_polled_(any_polled),
      reporter_(rank_, ranks_, interval),
      desk_(desk),
      rounds_(ranks_, Rounds::most_pages_at_close),
      courier_(std::move(courier)) {}

Exchange::Stage RoundExchange::stage() const {
  if (rounds_.over()) return Stage::over;
  const JobRecord::Counts& job = job_in(rounds_.merged()).counts;
  const bool deferred = job.deferred > 0 && job.deferred + job.closed == ranks_;
  return deferred ? Stage::deferred : Stage::running;
}

double RoundExchange::overdue_since() const {
  return round_time_ + interval_ + std::max(0.5, interval_ / 4);
}

/// With room for one to be late.
double RoundExchange::longest_between_reports() const {
  return std::max(3 * report_period(ranks_, interval_),
                  1.5 * report_period(ranks_ * most_messages_a_turn, interval_));
}

void RoundExchange::receive_reports(double now) {
  // A polled rank 0 may come by seldom, and must then take what has come in the meantime.
  const double most = least_reports_a_step + 2 * reports_per_second * (now - last_step_);
  last_step_ = now;
  for (int i = 0; i < most; ++i) {
    const auto bytes = transport_->receive();
    if (!bytes) break;
    Report report = decode_report(*bytes);
    const std::lock_guard lock(desk_.mutex);
    ledger_.enter(std::move(report), desk_.labels, now);
  }
  const std::lock_guard lock(desk_.mutex);
  // After a suspension it is this rank that was away, not the others.
  if (now - listened_at_ > 1) listening_since_ = now;
  listened_at_ = now;
}

void RoundExchange::finish_round(double now) {
  const Pages* merged = transport_->poll_round();
  if (merged == nullptr) return;
  in_round_ = false;
  const std::lock_guard lock(desk_.mutex);
  round_time_ = std::min(now, next_round_);
  rounds_.absorb(*merged, desk_.labels, round_time_);
  ledger_.settle(rounds_.merged());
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
double RoundExchange::next_start(double now) const { return desk_.closed() ? now : next_round_; }

void RoundExchange::start_round() {
  const bool reports_in_flight = transport_->in_flight() > 0;
  Pages pages;
  {
    const std::lock_guard lock(desk_.mutex);
    const Sheet& own = desk_.own(rounds_.merged());
    pages = rounds_.fill(own, desk_.labels, reports_in_flight);
  }
  transport_->start_round(std::move(pages));
  in_round_ = true;
}

void RoundExchange::send_reports(double now, bool pass_ended) {
  end_unreported_ = end_unreported_ || pass_ended;
  const bool my_turn = reporter_.due(now, now > overdue_since());
  if (!my_turn && !end_unreported_) return;
  if (transport_->in_flight() >= (end_unreported_ ? most_in_flight_at_an_end : most_in_flight))
    return;
  end_unreported_ = false;
  std::vector<Report> reports;
  {
    const std::lock_guard lock(desk_.mutex);
    const Sheet& own = desk_.own(rounds_.merged());
    reports = reporter_.compose(now, own, desk_.labels, rounds_);
  }
  for (const Report& report : reports) transport_->send(encode(report));
}

double RoundExchange::step(double now, bool pass_ended) {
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

void RoundExchange::tend(double now) {
  const std::lock_guard lock(desk_.mutex);
  if (!courier_ || rounds_.all_closed()) return;
  const bool overdue = now > overdue_since();
  if (overdue && rank_ == 0) {
    for (Arrival& arrival : courier_->collect(now).letters) {
      if (arrival.letter.report.rank == 0) continue;
      signs_[arrival.letter.report.rank] = arrival.sign;
      ledger_.enter(std::move(arrival.letter.report), desk_.labels, arrival.time);
    }
    listened_at_ = std::max(listened_at_, courier_->listening().until);
  }
  // A rank's first letter shows that it shares the directory, and rank 0's that it has room.
  const bool wanted = !courier_->has_sent() || now >= overdue_since() + courier_->offset();
  if (wanted && courier_->letter_due(now)) {
    const Sheet& own = desk_.own(rounds_.merged());
    courier_->send(full_report(rank_, own, desk_.labels, &rounds_), now);
  }
}

void RoundExchange::end(bool after_fault) noexcept {
  if (after_fault && transport_) transport_->abandon();
  transport_.reset();
  std::unique_lock lock(desk_.mutex);
  const std::unique_ptr<Courier> courier = std::move(courier_);
  lock.unlock();
  if (courier) courier->clean_up();
}

/// A polled rank need not speak over MPI, and may not share the directory.
bool RoundExchange::is_silent(int rank, double heard_at) const {
  if (!any_polled_) {
    const double since = std::max({overdue_since(), listening_since_, heard_at});
    return listened_at_ - since >= 2 + longest_between_reports();
  }
  const auto sign = signs_.find(rank);
  if (!courier_ || sign == signs_.end()) return false;
  Listening listening = courier_->listening();
  listening.since = std::max({listening.since, overdue_since(), heard_at});
  LifeSign last = sign->second;
  last.period = std::max(last.period, courier_->period(listening.until));
  return last.is_silent(listening);
}

void RoundExchange::find_silent_ranks(double now, Coverage& coverage) const {
  if (rounds_.all_closed() || now - overdue_since() < 2) return;
  for (int rank = 1; rank < ranks_; ++rank) {
    const auto account = ledger_.accounts().find(rank);
    const double heard_at =
        std::max(round_time_, account == ledger_.accounts().end() ? 0 : account->second.heard_at);
    if (!is_silent(rank, heard_at)) continue;
    coverage.silent.push_back(rank);
    coverage.silent_for = std::max(coverage.silent_for, now - heard_at);
  }
}

/// Where some ranks are not heard, rank 0 goes by its own clock and by those that are.
void RoundExchange::speak_for_the_unheard(double now, const Sheet& own, Coverage& coverage) const {
  const double recent =
      std::max(longest_between_reports(), courier_ ? 2 * courier_->period(now) : 0);
  JobRecord heard;
  for (const auto& [rank, account] : ledger_.accounts()) {
    if (now - account.heard_at < recent + 1) merge(heard, job_of(account));
  }
  if (heard.counts.ranks == ranks_) return;
  // A rank that is known to share the directory is about to be heard, or to be found silent.
  const bool verdict_near = !signs_.empty() && now - overdue_since() < lifetime_of(recent);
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

void RoundExchange::look(double now, const Viewer& viewer) {
  if (rounds_.over()) return viewer(rounds_.merged(), {});
  const bool overdue = now > overdue_since();
  const Sheet* own = overdue && rank_ == 0 ? &desk_.own(rounds_.merged()) : nullptr;
  if (own != nullptr) {
    ledger_.enter(full_report(rank_, *own, desk_.labels, &rounds_), desk_.labels, now);
  }
  ledger_.settle(rounds_.merged());  // a report may be older than the last round when it comes
  Coverage coverage{.age = now - round_time_, .complete = !overdue};
  coverage.all_share_a_directory = ranks_ > 1 && std::ssize(signs_) == ranks_ - 1;
  if (ledger_.accounts().empty()) {
    coverage.age = now - oldest_news(rounds_.merged(), round_time_);
    return viewer(rounds_.merged(), coverage);
  }

  Sheet sheet = ledger_.rest_of(rounds_.merged());
  if (overdue) {
    find_silent_ranks(now, coverage);
    const JobRecord::Counts rest = job_in(sheet).counts;
    double oldest = rest.busy > 0 && coverage.silent.empty() ? round_time_ : listened_at_;
    for (const auto& [rank, account] : ledger_.accounts()) {
      if (job_of(account).counts.busy > 0 && !std::ranges::binary_search(coverage.silent, rank)) {
        oldest = std::min(oldest, account.heard_at);
      }
    }
    coverage.age = now - std::max(oldest, round_time_);
    coverage.complete = coverage.silent.empty() && rest.running == 0 &&
                        coverage.age < 10 + longest_between_reports();
    if (own != nullptr) speak_for_the_unheard(now, *own, coverage);
  }
  if (!coverage.silent.empty()) forget_rates(sheet);
  ledger_.add_to(sheet);
  if (overdue) {
    // Each rank has compared itself with the others as they were in the last round.
    for (auto& [key, bar] : sheet.of<BarRecord>()) bar.value.latest.forecast.peaks.slow = {};
  }
  viewer(sheet, coverage);
}

}  // namespace rankbar::detail

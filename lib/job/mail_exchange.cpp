#include "job/mail_exchange.hpp"

#include <unistd.h>

#include <algorithm>

#include "transport/reporter.hpp"

namespace rankbar::detail {
namespace {

constexpr double patience_with_last_letter = 5;
constexpr double patience_with_reads = 30;
constexpr double start_up_allowance = 10;  // for ranks that have yet to write at all
constexpr double exit_allowance = 2;       // for those that write only as they exit
constexpr double ranks_merged_per_second = 2000;

}  // namespace

/// Until this rank's next letter, rank 0 would show a new pass as one that covers only some ranks.
bool MailExchange::letter_due(double now) {
  const bool due = courier_->letter_due(now) ||
                   (pass_changed_ && courier_->may_send(now) && early_letters_.spend(now));
  if (due) pass_changed_ = false;
  return due;
}

Report MailExchange::own_report() {
  const Sheet& own = desk_.own(view_.merged);
  return full_report(rank_, own, desk_.labels, nullptr);
}

const Postbag::View& MailExchange::view(double now) {
  if (now >= view_expires_) {
    postbag_.put({{ranks_, getpid(), host_, interval_, own_report()}, now, {now, interval_}});
    view_ = postbag_.view(now, listening_);
    view_expires_ = rank_ == 0 && ranks_ > 1 ? now + ranks_ / ranks_merged_per_second : 0;
  }
  return view_;
}

void MailExchange::set_closing(Closing closing) {
  if (closing_ != Closing::hurried) closing_ = closing;
  waiting_since_.reset();
}

/// Whether rank 0, which has closed, goes on waiting for the others.
Exchange::Stage MailExchange::stage_of_peers(double now) {
  if (rank_ != 0 || closing_ == Closing::hurried || courier_->cannot_read()) return Stage::over;
  if (now - listening_.until > patience_with_reads + 2 * courier_->read_period())
    return Stage::over;
  const Postbag::View& seen = view(now);
  const JobRecord& job = job_in(seen.merged);
  // In a large job the ranks' letters are minutes apart, and so is news of their progress.
  const double period = letter_period(ranks_, interval_, 0);
  const std::optional<double>& patience = waiting_.patience;
  const double expected_by =
      std::max(start_up_allowance + 2 * period, *closed_at_ + (patience ? exit_allowance : 0));
  if (waiting_.for_unheard && seen.unheard > 0 && listening_.until < expected_by)
    return Stage::running;
  if (seen.alive == 0) return Stage::over;
  const bool all_deferred = seen.alive == seen.deferred;
  if (all_deferred && closing_ == Closing::in_background) return Stage::deferred;

  if (!waiting_since_ || std::exchange(closed_ranks_, job.counts.closed) != job.counts.closed)
    waiting_since_ = now;
  const double quiet = std::min(job.live.quiet.get().value_or(now), now - *waiting_since_);
  if (patience && quiet > std::max(*patience, 3 * *job.live.usual_gap) + period) return Stage::over;
  return all_deferred ? Stage::deferred : Stage::running;
}

double MailExchange::step(double now, bool /*pass_ended*/) {
  const bool closing = desk_.closed() && !closed_at_;
  if (closing) closed_at_ = now;
  const std::lock_guard lock(desk_.mutex);
  if (closing) view_expires_ = 0;
  if (!courier_) {
    if (closed_at_) stage_ = Stage::over;
    return now + 3600;
  }
  if (closing || (!closed_at_ && letter_due(now))) {
    Report report = own_report();
    // A rank that has failed is on its way out, and the launcher is waiting to hear of that.
    if (report.news.of<JobRecord>()[job_key].now.value.counts.failed > 0)
      closing_ = Closing::hurried;
    courier_->send(std::move(report), now);
  }
  if (rank_ == 0) {
    Courier::Arrivals arrivals = courier_->collect(now);
    if (arrivals.afresh) postbag_.clear();
    for (Arrival& arrival : arrivals.letters) {
      if (arrival.letter.report.rank != 0) postbag_.put(std::move(arrival));
    }
    listening_ = courier_->listening();
  }
  if (!closed_at_)
    return rank_ == 0 ? now + std::min(courier_->read_period() / 2, 0.5)
                      : std::min(courier_->next_letter(), now + interval_);
  const bool sent = courier_->all_sent() || now - *closed_at_ > patience_with_last_letter;
  stage_ = sent ? stage_of_peers(now) : Stage::running;
  if (stage_ == Stage::over) view_expires_ = 0;
  return now + std::clamp((now - *closed_at_) / 4, 0.001, 0.05);
}

void MailExchange::look(double now, const Viewer& viewer) {
  const Postbag::View& seen = view(now);
  viewer(seen.merged, seen.coverage);
}

}  // namespace rankbar::detail

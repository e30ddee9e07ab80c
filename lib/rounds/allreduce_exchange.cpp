#include "rounds/allreduce_exchange.hpp"

#include <algorithm>

#include "record/pass_totals.hpp"

namespace rankbar::detail {

AllreduceExchange::AllreduceExchange(std::unique_ptr<Transport> transport, LocalState& local,
                                     Options options)
    : transport_(std::move(transport)),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      options_(std::move(options)),
      update_period_(update_period(ranks_, options_.interval)),
      local_(local),
      rounds_(ranks_, Rounds::most_pages_at_close) {
  if (options_.link.client) sender_.emplace(options_.link.client, local, rank_, ranks_);
}

/// The time from the last completed round to the next. It grows smoothly, so that ranks whose
/// clocks differ a little still start their rounds together.
double AllreduceExchange::round_interval() const {
  return std::clamp(round_time_ / 100, options_.interval, options_.longest_interval);
}

double AllreduceExchange::overdue_since() const {
  return round_time_ + round_interval() + std::max(0.5, options_.interval / 4);
}

bool AllreduceExchange::finish_round(double now) {
  const Pages* merged = transport_->poll_round();
  if (merged == nullptr) return false;
  in_round_ = false;
  const std::lock_guard lock(local_.mutex);
  round_time_ = std::min(now, next_round_);
  rounds_.absorb(*merged, local_.labels, round_time_);
  late_.drop_superseded(rounds_.merged());
  if (options_.link.server) options_.link.server->expect_updates(std::nullopt);

  // All ranks end a round at about the same time, so they start the next one together too.
  double gap = round_interval() / static_cast<double>(std::min<std::size_t>(rounds_.turns(), 4));
  // Subtract half the latency, so that start times converge.
  gap -= std::clamp(now - next_round_, 0.0, gap) / 2;
  if (rounds_.has_backlog()) gap = std::min(options_.interval, 0.2) / 8;
  if (rounds_.all_closed() || now - next_round_ > round_interval()) gap = 0;
  next_round_ = now + gap;
  return true;
}

void AllreduceExchange::start_round() {
  Pages pages;
  {
    const std::lock_guard lock(local_.mutex);
    const Snapshot& own = local_.own(rounds_.merged());
    pages = rounds_.fill(own, local_.labels);
  }
  transport_->start_round(std::move(pages));
  in_round_ = true;
}

double AllreduceExchange::next_step(double now) const {
  if (!in_round_) return local_.closed() ? now : next_round_;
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
  bool finished = in_round_ && finish_round(now);
  // A closed rank starts each round at once, so that it never delays the last rank to close.
  if (!rounds_.over() && !in_round_ && (now >= next_round_ || local_.closed())) {
    start_round();
    finished = finish_round(now) || finished;  // the others may all have been waiting for this rank
  }
  if (rounds_.over()) return {now, Stage::over, finished};
  return {next_step(now), stage(), finished};
}

void AllreduceExchange::end(bool after_fault) noexcept {
  if (after_fault && transport_) transport_->abandon();
  transport_.reset();
}

double AllreduceExchange::use_link(double now) {
  const std::lock_guard lock(local_.mutex);
  const bool overdue = now > overdue_since() && !rounds_.all_closed();
  if (const auto& server = options_.link.server) {
    server->expect_updates(overdue ? std::optional(update_period_) : std::nullopt);
    for (const Link::Message& message : server->receive(Topic::update))
      late_.add(decode_update(message.bytes), local_.labels, message.time);
  }
  if (!sender_) return never;
  options_.link.client->watch_rank_0(rank_ == 1 && overdue);
  if (sender_->is_due(now, overdue)) {
    sender_->send(local_.own(rounds_.merged()), now, update_period_,
                  [&](Update& update) { rounds_.relate_to_rounds(update); });
  }
  return overdue && sender_->next_update() > now ? sender_->next_update() : never;
}

JobRecord AllreduceExchange::recently_heard(double now) const {
  JobRecord recent;
  for (const auto& [number, rank] : late_.by_rank()) {
    if (now - rank.heard_at < freshness_timeout(update_period_, network_delay))
      merge(recent, job_in(rank.entries));
  }
  return recent;
}

/// On rank 0, while a round is overdue. `rest` has the ranks that have sent no update since.
void AllreduceExchange::judge_late_view(double now, const Snapshot& rest, const JobRecord& recent,
                                        Coverage& coverage) const {
  const JobRecord::Counts unheard = job_in(rest).counts;
  double oldest = unheard.busy > 0 && coverage.silent.empty() ? round_time_ : now;
  for (const auto& [number, rank] : late_.by_rank()) {
    if (job_in(rank.entries).counts.busy > 0 &&
        !std::ranges::binary_search(coverage.silent, number))
      oldest = std::min(oldest, rank.heard_at);
  }
  coverage.age = now - std::max(oldest, round_time_);
  coverage.complete = coverage.silent.empty() && coverage.unreachable.empty() &&
                      unheard.running == 0 &&
                      coverage.age < freshness_timeout(update_period_, polling_delay);
  if (recent.counts.ranks == ranks_) return;
  // A rank that has stopped answering is about to be found silent or unreachable.
  const double time_to_know =
      freshness_timeout(update_period_, 2 * pings_until_silent * ping_period);
  const bool will_know_soon = options_.link.server && options_.link.server->unheard() == 0 &&
                              now - overdue_since() < time_to_know;
  if (!will_know_soon || !coverage.silent.empty()) judge_by_heard_ranks(coverage, recent);
  if (has_lockstep_bar(rounds_.merged())) coverage.heard = recent;
}

JobView AllreduceExchange::view(double now) {
  if (rounds_.over()) return {rounds_.merged(), {}};
  const bool overdue = now > overdue_since();
  if (overdue && rank_ == 0) {
    Update own = update_of(0, local_.own(rounds_.merged()), local_.labels);
    rounds_.relate_to_rounds(own);
    late_.add(std::move(own), local_.labels, now);
  }
  // An update may be older than the last round when it comes.
  late_.drop_superseded(rounds_.merged());
  Coverage coverage{.age = now - round_time_, .complete = !overdue};
  if (!overdue) coverage.round_interval = round_interval();
  if (late_.by_rank().empty()) {
    coverage.age = now - oldest_update_time(rounds_.merged(), round_time_);
    if (rank_ == 1 && sender_ && overdue)
      add_silent_rank_0(coverage, *options_.link.client, local_);
    return {rounds_.merged(), coverage};
  }

  Snapshot merged = late_.without_outdated_shares(rounds_.merged());
  if (overdue) {
    const JobRecord recent = recently_heard(now);
    if (options_.link.server) {
      // Where the ranks' threads do the rounds, those stop only if some rank is stopped or cut off.
      add_silent_ranks(coverage, *options_.link.server, now, [&](double seconds) {
        return !options_.any_polled ||
               has_stopped_with_them(recent, std::min(seconds, now - round_time_));
      });
      coverage.silent_for = std::min(coverage.silent_for, now - round_time_);
    }
    judge_late_view(now, merged, recent, coverage);
  }
  if (!coverage.silent.empty()) forget_rates(merged);
  late_.add_to(merged);
  if (overdue) {
    // Each rank has compared itself with the others as they were in the last round.
    for (auto& [key, bar] : merged.of<BarRecord>()) bar.value.latest.forecast.peaks.slow = {};
  }
  return {std::move(merged), coverage};
}

}  // namespace rankbar::detail

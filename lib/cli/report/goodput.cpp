#include "cli/report/goodput.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "record/numbers.hpp"
#include "status/attempts.hpp"

namespace rankbar::cli {
namespace {

using detail::real;

/// Outside an allocation, a later start is not a launcher's restart.
constexpr double longest_restart = 600;

struct MeasuredRun {
  const Status& status;
  Course course;
  std::optional<double> in_allocation_before;

  const BarStatus* bar() const {
    const auto found = std::ranges::find(status.bars, course.bar, &BarStatus::name);
    return found == status.bars.end() ? nullptr : &*found;
  }
};

/// How many of a run's steps the next one takes again, if their bars show that.
std::optional<std::int64_t> steps_redone(const MeasuredRun& run, const MeasuredRun& next) {
  constexpr std::int64_t fewest_steps = 10;  // a bar of epochs hides the steps within one
  const BarStatus* bar = run.bar();
  const BarStatus* next_bar = next.bar();
  if (bar == nullptr || next_bar == nullptr || bar->name != next_bar->name ||
      bar->count - run.course.first_count < fewest_steps)
    return std::nullopt;
  std::int64_t resumed_at = next.course.first_count;
  const auto is_given = [](const BarStatus* one) { return one->total && !one->estimated; };
  // A loop over only the steps that are left begins at 0, and has a smaller total.
  if (resumed_at == 0 && is_given(bar) && is_given(next_bar) && bar->state != State::done)
    resumed_at = bar->total.value_or(0) - next_bar->total.value_or(0);
  // From 0 again may as well be the next epoch, or a count that knows nothing of the checkpoint.
  if (resumed_at <= 0) return std::nullopt;
  return std::clamp<std::int64_t>(bar->count - resumed_at, 0, bar->count - run.course.first_count);
}

class Accounts {
 public:
  void add(Goodput::Part part, std::optional<double> seconds) {
    if (!seconds) return;
    sum_.parts[part] = sum_.parts[part].value_or(0) + *seconds;
    sum_.seconds += *seconds;
  }

  void add_run(const MeasuredRun& run, const MeasuredRun* next) {
    const Course& course = run.course;
    const bool is_cut_short = next != nullptr && run.status.state != State::done;
    const double redone = is_cut_short ? seconds_redone(run, *next) : 0;
    // The wait for the next step of a job that runs is no ending.
    const bool goes_on = run.status.state == State::running;
    add(Goodput::progress, course.steps - redone + (goes_on ? course.ending : 0));
    add(Goodput::redone, redone);
    add(Goodput::start_up, course.start_up);
    add(Goodput::data, course.data);
    add(Goodput::checkpoints, course.checkpoints);
    add(Goodput::hangs, course.hangs);
    add(Goodput::suspended, course.suspended);
    add(is_cut_short ? Goodput::restarts : Goodput::ending, goes_on ? 0 : course.ending);
  }

  /// The time from the end of `last`, if there is one, until `run` has joined.
  void add_lead(const MeasuredRun* last, const MeasuredRun& run) {
    const double gap =
        last != nullptr ? std::max(0.0, start_of(run.status) - last->status.time) : detail::never;
    const bool holds_on =
        last != nullptr &&
        (detail::in_one_script(last->status, run.status) ||
         (run.status.allocation.empty() && gap - run.course.before_joining < longest_restart));
    const double own = holds_on ? run.course.before_joining
                                : run.in_allocation_before.value_or(run.course.before_joining);
    add(Goodput::start_up, std::min(gap, own));
    const double between = last != nullptr ? gap - std::min(gap, own) : 0;
    if (!holds_on) sum_.queued += between;
    if (holds_on)
      add(last->status.state == State::done ? Goodput::start_up : Goodput::restarts, between);
  }

  Goodput sum() const {
    Goodput sum = sum_;
    sum.parts[Goodput::restarts] = sum.parts[Goodput::restarts].value_or(0);
    sum.parts[Goodput::ending] = sum.parts[Goodput::ending].value_or(0);
    if (has_unknown_redone_ && sum.parts[Goodput::redone] == 0) sum.parts[Goodput::redone].reset();
    if (has_uncounted_steps_) sum.steps_redone.reset();
    return sum;
  }

 private:
  /// Where the counts do not tell, all that a run has done since it last saved is lost.
  double seconds_redone(const MeasuredRun& run, const MeasuredRun& next) {
    const Course& course = run.course;
    if (const auto steps = steps_redone(run, next)) {
      sum_.steps_redone = sum_.steps_redone.value_or(0) + *steps;
      return course.steps * real(*steps) / real(run.bar()->count - course.first_count);
    }
    if (run.status.state == State::stopped || course.steps == 0) return 0;
    has_uncounted_steps_ = true;
    has_unknown_redone_ = has_unknown_redone_ || !course.steps_since_checkpoint;
    return std::min(course.steps, course.steps_since_checkpoint.value_or(0));
  }

  Goodput sum_;
  bool has_unknown_redone_ = false;
  bool has_uncounted_steps_ = false;
};

}  // namespace

std::optional<Goodput> goodput_of(const std::vector<RunHistory>& runs) {
  constexpr double leeway = 2;  // two hosts' clocks may differ
  std::vector<MeasuredRun> measured;
  for (const RunHistory& run : runs) {
    const Status& last = run.back();
    if (!last.time_use || !last.time_use->course ||
        (!measured.empty() && start_of(last) < measured.back().status.time - leeway))
      return std::nullopt;
    measured.push_back({last, *last.time_use->course, last.time_use->before});
  }
  if (measured.empty()) return std::nullopt;
  Accounts accounts;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    accounts.add_lead(i > 0 ? &measured[i - 1] : nullptr, measured[i]);
    accounts.add_run(measured[i], i + 1 < measured.size() ? &measured[i + 1] : nullptr);
  }
  return accounts.sum();
}

}  // namespace rankbar::cli

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>

#include "count/device_tally.hpp"
#include "count/pass.hpp"
#include "count/stop_flags.hpp"
#include "rankbar/options.hpp"
#include "record/convergence.hpp"
#include "record/sample.hpp"

namespace rankbar::detail {

/// What counting needs from the Job around it.
class JobContext {
 public:
  virtual ~JobContext() = default;
  /// Seconds since this rank joined.
  virtual double now() const = 0;
  /// As Clock::suspended.
  virtual double suspended() const { return 0; }
  /// Only the first warning on each topic is shown.
  virtual void warn(std::string_view topic, const std::string& text) = 0;
  /// A pass has been opened or has ended. No lock is held.
  virtual void pass_changed() = 0;
  /// A forked child has none of our threads, and any lock may be held for good.
  virtual bool in_forked_child() const = 0;
  /// Whether the ranks stop at this call of should_stop. It may wait for them. No lock is held.
  virtual bool is_agreed_stop(StopFlags::Call /*call*/) { return false; }
};

/// How this rank wants a bar shown. It does not travel.
struct Caption {
  Count pass = 0;  // that the label is for
  std::string label;
  bool hidden = false;
  bool leave = true;  // whether it is still shown once it is done
  int divisor = 0;    // as in BarStatus
  /// The program ends the pass at this time at the latest, in seconds since joining.
  std::optional<double> deadline;
  bool runs_to_deadline = false;  // nothing else will end it
  bool starts_fresh = false;
  SolverState solver = {};
};
using Captions = std::map<Key, Caption>;

/// This rank's bars, by name. Any thread may call it; its mutex is never held across I/O.
class Registry : public std::enable_shared_from_this<Registry> {
 public:
  explicit Registry(std::shared_ptr<JobContext> context,
                    std::shared_ptr<PollRequest> poll_request = nullptr)
      : context_(std::move(context)), poll_request_(std::move(poll_request)) {}

  JobContext& context() const { return *context_; }

  /// Starts the name's next pass, or joins the one that another `opener` is working in. Past a
  /// limit, or once closed, it warns and returns null.
  std::shared_ptr<Pass> open(std::string_view name, const BarOptions& options,
                             Shown shown = Shown::yes, std::uintptr_t opener = this_thread());
  /// The pass ends when all who have joined it have ended their parts.
  void end(Pass& pass, bool failed);
  /// As `end`, for work that will be resumed.
  void stop(Pass& pass);
  void set_total(Pass& pass, std::optional<Count> total);
  /// Makes the pass `fractional`, with this exact total.
  void count_fractions(Pass& pass, double total);
  void set_label(Pass& pass, std::string_view label);
  void set_style(Pass& pass, bool leave, int divisor);
  void set_deadline(Pass& pass, double seconds_from_now, bool runs_to_it);
  /// For `rankbar run`, which learns only from a program's output where a pass starts and ends. The
  /// time starts anew, so call it before counting.
  void start_printed_pass(Pass& pass, Count initial, bool has_stepped = false);
  /// Says that the pass's `initial` is only its first steps, and comes from no checkpoint.
  void set_starts_fresh(Pass& pass, bool is_fresh);
  /// These two are as in PassSample.
  void set_in_step(Pass& pass, bool is_in_step);
  void set_observed(Pass& pass);
  /// Tells of the rank's loss, which it had `steps_ago`. Only changes need be told.
  void note_loss(Pass& pass, bool is_finite, Count steps_ago);
  void add_trainer_times(const TrainerTimes& more);
  void set_residual(Pass& pass, double residual);
  /// As in PlannedPause. A pass has room for two.
  void plan_pause(Pass& pass, double period, double likely_steps, double most_steps);
  void set_solver_state(Pass& pass, const SolverState& solver);
  /// Also if only other ranks have opened it.
  void hide(std::string_view bar);
  void set_source(Pass& pass, std::optional<double> source);
  void set_program(const ProgramSample& program);
  std::optional<ProgramSample> program() const;
  /// Takes a range's length as the total, if nothing says that the pass is longer.
  void suggest_total(Pass& pass, Count length);
  /// Empty past a limit or once the pass has ended.
  Metric metric(Pass& pass, NameKind kind, std::string_view name);

  /// The index of a phase. Nothing, after a warning, past a limit.
  std::optional<std::uint32_t> phase(std::string_view name);

  /// Calls `use(tally, running)` under the mutex, where `running` is about this very pass.
  template <class Use>
  void with_device_tally(const Pass& pass, Use use) {
    const std::lock_guard lock(mutex_);
    use(names_.at(pass.key).device, !pass.base_sample.ended_at);
  }

  StopFlags& stop_flags() { return stop_flags_; }
  /// The rest of a call of should_stop that needs work. On a lockstep bar it may wait.
  bool should_stop(Pass& pass, StopFlags::Call call);

  /// Marks the rank as failed.
  void fail();
  /// Says what ends this rank, whose number is `rank`.
  void set_error(int rank, const RankError& error, std::string_view text);
  /// More exceptions are in flight on this thread than when the rank joined.
  bool is_unwinding() const { return std::uncaught_exceptions() > exceptions_at_join_; }
  /// Ends every pass, but leaves open whether the rank will close or fail.
  void defer();
  /// Ends every pass, and refuses new ones.
  void close();
  bool closed() const { return closed_; }

  /// Makes the thread that may call MPI do a poll inside its next add().
  void request_poll();

  /// Reports each new name and each ended pass once.
  RankSample sample();
  /// The same reading, but the next `sample` still reports all of it.
  RankSample peek() const;
  Captions captions() const;

  /// The PCI address of the GPU that this rank is known to use; empty until one is named.
  void name_gpu(std::string bus_id);
  std::string gpu();

 private:
  struct Name {
    double first_opened = 0;
    std::vector<std::shared_ptr<Pass>> running;  // the parts of one pass
    std::optional<PassSample> ended_parts;       // of that pass
    PassSample ended;                            // the latest pass, unless one is running
    std::optional<PassSample> previous;
    DeviceTally device;
    /// The host has ended the pass, but `ended` still lacks what the GPU is counting.
    bool draining = false;
  };

  bool admits(std::string_view name, const BarOptions& options, Key key);
  bool fits(std::string_view what, std::string_view name);
  PassSample base_sample_for(std::string_view name, const BarOptions& options, const Name* known);
  static PassSample running_sample(const Name& name);
  static bool may_join(const Name& name, const BarOptions& options);
  void begin_pass(Key key, std::string_view name, const BarOptions& options, Pass& pass);
  void end_locked(Pass& pass, bool failed);
  void update_solver(Pass& pass, const SolverState& now);
  void end_all();
  StopRecord stop_record() const;
  void end_draining(Name& name) const;
  void observe_device(Name& name, double now) const;
  static PassSample latest_of(const Name& name);
  RankSample read_locked(double now, std::uint32_t phase) const;
  Key label(NameKind kind, std::string_view text, Key bar = 0);

  const std::shared_ptr<JobContext> context_;
  const std::shared_ptr<PollRequest> poll_request_;
  const int exceptions_at_join_ = std::uncaught_exceptions();

  StopFlags stop_flags_;

  mutable std::mutex mutex_;
  StopRecord stop_at_close_;
  std::map<Key, Name> names_;
  std::set<Key> active_;  // running, or ended since the last sample
  Captions captions_;
  std::optional<ProgramSample> program_;
  std::optional<TrainerTimes> trainer_times_;
  std::optional<RankError> error_;
  bool watches_loss_ = false;
  std::optional<BadLoss> bad_loss_;
  std::string gpu_;
  std::size_t running_ = 0;
  std::size_t metric_names_ = 0;
  std::size_t unit_names_ = 0;
  std::unordered_set<Key> labelled_;
  std::vector<std::pair<Key, Label>> new_labels_;
  std::vector<Key> phase_keys_;
  std::atomic<bool> closed_{false};  // written under the mutex, read by any thread
  bool failed_ = false;
  bool deferred_ = false;
};

}  // namespace rankbar::detail

#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "output/output_dispatcher.hpp"
#include "runtime/alert_stacks.hpp"
#include "runtime/setup.hpp"
#include "status/status_builder.hpp"

namespace rankbar::detail {

/// Builds a Status from the exchange's view, and publishes both for other threads to read. On rank
/// 0 it also raises the alerts and hands the Status to the outputs.
class Presenter {
 public:
  /// Never changed once it is published.
  struct Published {
    Status status;
    JobView view;
    StatusBuilder builder;
  };

  Presenter(const Setup& setup, LocalState& local, Exchange& exchange,
            const std::shared_ptr<RequestServer>& requests = nullptr);

  // For any thread. They change nothing.
  std::shared_ptr<const Published> published() const;
  Status status() const;

  // For one thread at a time. A fault in these is only a warning.
  /// Returns the time by which it should be called again.
  double present_if_due(bool has_new_view) noexcept;
  /// `last` says how the job has ended. `done` stands for having closed, which may turn out as
  /// failed.
  void present(std::optional<State> last = std::nullopt) noexcept;
  bool is_over() const { return published()->status.state != State::running; }
  OutputDispatcher& outputs() { return outputs_; }

 private:
  Status header_at(double now);
  void publish(double now, std::optional<State> last);
  void tell_of_silent_rank_0(const Coverage& coverage);
  void show(const Published& latest);

  const Config config_;
  const Launch launch_;
  const std::string host_ = host_name();
  const bool has_thread_;
  const bool quiet_without_bars_;
  const std::optional<WrappedProgram> program_;
  const std::shared_ptr<Clock> clock_;
  const std::shared_ptr<Console> console_;
  LocalState& local_;
  Exchange& exchange_;

  // Only the presenting thread uses these.
  OutputDispatcher outputs_;
  Allocation allocation_;
  StatusBuilder builder_;
  AlertStacks stacks_;
  bool has_named_rank_0_ = false;
  std::optional<State> last_;
  std::size_t configured_outputs_ = 0;
  bool has_shown_a_bar_ = false;
  double started_at_ = 0;  // Unix time
  double earliest_ = 0;    // for showing a round that has ended
  double next_ = 0;
  double last_cost_ = 0;

  mutable std::mutex mutex_;  // held only to copy or replace `published_`
  std::shared_ptr<const Published> published_;
};

}  // namespace rankbar::detail

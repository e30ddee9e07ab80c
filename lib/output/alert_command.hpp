#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "os/child.hpp"
#include "os/clock.hpp"
#include "output/output.hpp"

namespace rankbar::detail {

/// Runs the user's shell command for each new alert, with the alert as JSON on its standard input.
class AlertCommand : public Output {
 public:
  /// On the application's thread, since it copies the environment. `setting` names the command in
  /// an error message.
  AlertCommand(std::string setting, std::string command,
               std::shared_ptr<const Clock> clock = std::make_shared<Clock>())
      : setting_(std::move(setting)), command_(std::move(command)), clock_(std::move(clock)) {}

  /// Waits for no command. Throws if one that it started earlier has failed.
  void show(const Status& status) override;
  /// Waits up to `timeout` seconds for the commands that still run. Throws if one has failed.
  void wait(double timeout);

 private:
  /// Of one kind of alert.
  struct Runs {
    int count = 0;
    double last_at = 0;
  };

  bool may_run(const std::string& kind);
  void start(const std::string& input);

  const std::string setting_;
  const std::string command_;
  const std::shared_ptr<const Clock> clock_;
  const Strings environment_ = copy_of_environment();
  std::set<std::int64_t> told_;  // the ids of the present alerts that it has run for
  std::map<std::string, Runs> runs_;
  std::vector<File> exit_codes_;  // a pipe from each command that has not been seen to end
};

}  // namespace rankbar::detail

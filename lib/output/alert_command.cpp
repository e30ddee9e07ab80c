#include "output/alert_command.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "os/format.hpp"
#include "status/json.hpp"

namespace rankbar::detail {

/// The first few alerts of a kind run it at once. After that the gaps double, from a minute.
bool AlertCommand::may_run(const std::string& kind) {
  constexpr int at_once = 3;
  constexpr std::size_t most_kinds = 32;  // a status file can hold any
  if (runs_.size() == most_kinds && !runs_.contains(kind)) return false;
  Runs& runs = runs_[kind];
  const double now = clock_->now();
  if (runs.count >= at_once && now - runs.last_at < 60 * std::exp2(runs.count - at_once))
    return false;
  runs = {runs.count + 1, now};
  return true;
}

void AlertCommand::start(const std::string& input) {
  // `timeout` ends the command's whole process group, also if this process has gone by then.
  constexpr auto script = R"(timeout -k 5 60 /bin/sh -c "$1" >/dev/null; echo $?)";
  const File file(memfd_create("rankbar-alert", MFD_CLOEXEC));
  file.write(input + "\n");
  lseek(file.descriptor(), 0, SEEK_SET);
  Pipe pipe;
  start_detached({"/bin/sh", "-c", script, "sh", command_}, environment_, file, pipe.in);
  exit_codes_.push_back(std::move(pipe.out));
}

void AlertCommand::wait(double timeout) {
  std::string failure;
  const Stopwatch waited;
  std::erase_if(exit_codes_, [&](const File& pipe) {
    pollfd readable{pipe.descriptor(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(1000 * std::max(0.0, timeout - waited.seconds()))) <= 0)
      return false;
    const std::string line = pipe.read_some(16);
    if (!line.empty() && line != "0\n") failure = line.substr(0, line.size() - 1);
    return true;
  });
  if (failure.empty()) return;
  throw std::runtime_error(
      format_text("the command of {} has {}", setting_,
                  failure == "124" ? "been ended after 60 s" : "failed with exit code " + failure));
}

void AlertCommand::show(const Status& status) {
  std::erase_if(told_, [&](std::int64_t id) {
    return std::ranges::count(status.alerts, id, &Alert::id) == 0;
  });
  for (const Alert& alert : status.alerts) {
    if (told_.contains(alert.id) || !may_run(alert.kind)) continue;
    told_.insert(alert.id);
    try {
      start(alert_json(alert, status));
    } catch (const std::system_error& error) {
      throw std::runtime_error(
          format_text("cannot run the command of {}: {}", setting_, error.code().message()));
    }
  }
  wait(0);
}

}  // namespace rankbar::detail

#include "output/file_output.hpp"

#include <algorithm>
#include <system_error>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"
#include "output/prometheus.hpp"

namespace rankbar::detail {
namespace {

Status without_old_bars(Status status) {
  int surplus = status.omitted_bars = surplus_of_done_bars(status);
  std::erase_if(status.bars,
                [&](const BarStatus& bar) { return bar.state == State::done && surplus-- > 0; });
  return status;
}

class FileOutput : public Output {
 public:
  using Write = std::function<void(const std::filesystem::path&, const Status&)>;
  using Period = std::function<double(const Status&)>;

  FileOutput(std::string setting, std::filesystem::path path, Period period, Write write)
      : setting_(std::move(setting)),
        path_(std::move(path)),
        period_(std::move(period)),
        write_(std::move(write)) {}

  void show(const Status& status) override {
    const bool same_alerts = std::ranges::equal(status.alerts, alerts_, {}, &Alert::id, &Alert::id);
    const bool has_news = !same_alerts || status.exit_code != exit_code_ || is_last(status);
    if (status.elapsed < next_ && !has_news) return;
    const double period = period_(status);
    next_ = std::clamp(next_ + period, status.elapsed + period / 2, status.elapsed + period);
    alerts_ = status.alerts;
    exit_code_ = status.exit_code;
    try {
      write_(path_, without_old_bars(status));
    } catch (const std::system_error& error) {
      throw std::runtime_error(format_text(R"(cannot write {}="{}": {}; the job goes on)", setting_,
                                           path_.native(), error.code().message()));
    }
  }

 private:
  std::string setting_;
  std::filesystem::path path_;
  Period period_;
  Write write_;
  double next_ = 0;
  std::vector<Alert> alerts_;
  std::optional<int> exit_code_;
};

}  // namespace

std::unique_ptr<Output> file_output(std::string setting, std::filesystem::path path,
                                    FileOutput::Period period, FileOutput::Write write) {
  return std::make_unique<FileOutput>(std::move(setting), std::move(path), std::move(period),
                                      std::move(write));
}

std::unique_ptr<Output> status_file(std::filesystem::path path, double period) {
  return file_output(
      "RANKBAR_STATUS", std::move(path), [period](const Status& /*status*/) { return period; },
      [is_first = true](const auto& to, const Status& status) mutable {
        // Under `rankbar run` a failing rank adds its exit code to the Status that it has read,
        // which must not undo the last one. The first write removes a lock that a killed job left.
        const bool overrules = std::exchange(is_first, false) || is_last(status);
        (overrules ? replace_file_cancelling_updates : replace_file)(to, to_json(status) + "\n");
      });
}

std::unique_ptr<Output> history_file(std::filesystem::path path) {
  return file_output(
      "RANKBAR_HISTORY", std::move(path),
      [](const Status& status) { return std::max(1.0, status.elapsed / 300); },
      [](const auto& to, const Status& status) { append_to_file(to, to_json(status) + "\n"); });
}

std::unique_ptr<Output> prometheus_file(std::filesystem::path path) {
  return file_output(
      "RANKBAR_PROMETHEUS", std::move(path),
      [](const Status& status) { return std::max(1.0, status.period); },
      [](const auto& to, const Status& status) { replace_file(to, to_prometheus(status)); });
}

}  // namespace rankbar::detail

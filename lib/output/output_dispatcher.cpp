#include "output/output_dispatcher.hpp"

#include "output/file_output.hpp"

namespace rankbar::detail {

void OutputDispatcher::add_configured(const Config& config) {
  if (config.display != Display::off) {
    // It shares the console's thread, which keeps its lines and the warnings in order.
    outputs_.push_back({std::make_shared<Screen>(console_->stderr_info(), config.display,
                                                 Log(config.log_interval)),
                        std::shared_ptr<Worker>(console_, &console_->worker())});
  }
  if (config.status) add(status_file(*config.status, 2 * config.interval()));
  if (config.history) add(history_file(*config.history));
  if (config.prometheus) add(prometheus_file(*config.prometheus));
  if (config.prometheus && !config.prometheus->ends_with(".prom")) {
    console_->warn("prom",
                   "RANKBAR_PROMETHEUS does not end in .prom, so node_exporter will not read it");
  }
}

void OutputDispatcher::add(std::unique_ptr<Output> output) {
  outputs_.push_back({std::move(output), std::make_shared<Worker>()});
}

void OutputDispatcher::show(Status status, void (Output::*call)(const Status&)) {
  const auto shared = std::make_shared<const Status>(std::move(status));
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].worker->post_latest(
        [shared, i, call, output = outputs_[i].output, console = console_] {
          try {
            (*output.*call)(*shared);
          } catch (const std::exception& error) {
            console->warn("output " + std::to_string(i), error.what());
          }
        });
  }
}

void OutputDispatcher::drain(double timeout) noexcept {
  for (const OutputThread& each : outputs_) each.worker->drain(timeout);
  console_->worker().drain(timeout);
}

}  // namespace rankbar::detail

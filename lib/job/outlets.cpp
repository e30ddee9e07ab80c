#include "job/outlets.hpp"

#include "output/file_output.hpp"

namespace rankbar::detail {

void Outlets::add_configured(const Config& config) {
  if (config.display != Display::off) {
    // It shares the console's thread, which keeps its lines and the warnings in order.
    outlets_.push_back(
        {std::make_shared<Screen>(console_->surface(), config.display, Log(config.log_interval)),
         std::shared_ptr<Worker>(console_, &console_->worker())});
  }
  if (config.status) add(status_file(*config.status, 2 * config.interval));
  if (config.history) add(history_file(*config.history));
  if (config.prometheus) add(prometheus_file(*config.prometheus));
  if (config.prometheus && !config.prometheus->ends_with(".prom")) {
    console_->warn("prom",
                   "RANKBAR_PROMETHEUS does not end in .prom, so node_exporter will not read it");
  }
}

void Outlets::add(std::unique_ptr<Output> output) {
  outlets_.push_back({std::move(output), std::make_shared<Worker>()});
}

void Outlets::show(Status status) {
  const auto shared = std::make_shared<const Status>(std::move(status));
  for (std::size_t i = 0; i < outlets_.size(); ++i) {
    outlets_[i].worker->post_latest([shared, i, output = outlets_[i].output, console = console_] {
      try {
        output->show(*shared);
      } catch (const std::exception& error) {
        console->warn("output " + std::to_string(i), error.what());
      }
    });
  }
}

void Outlets::drain(double patience) noexcept {
  for (const Outlet& outlet : outlets_) outlet.worker->drain(patience);
  console_->worker().drain(patience);
}

}  // namespace rankbar::detail

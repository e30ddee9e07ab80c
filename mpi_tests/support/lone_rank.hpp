#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "api/access.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {

/// A real registry on a virtual clock, with its warnings kept for a test to read.
class LoneRank {
  struct Bench : JobContext {
    double now() const override { return time; }
    double suspended() const override { return clock ? clock->suspended() : 0; }
    void warn(std::string_view topic, const std::string& text) override {
      if (topics.emplace(topic).second) warnings.push_back(text);
    }
    void pass_changed() override {}
    bool in_forked_child() const override { return false; }

    double time = 0;
    std::shared_ptr<const Clock> clock;
    std::set<std::string> topics;
    std::vector<std::string> warnings;
  };

 public:
  explicit LoneRank(std::shared_ptr<PollRequest> poll_request = nullptr)
      : registry_(std::make_shared<Registry>(bench_, std::move(poll_request))) {}
  LoneRank(const LoneRank&) = delete;
  LoneRank& operator=(const LoneRank&) = delete;
  ~LoneRank() { registry_->close(); }

  Bar bar(std::string_view name, const BarOptions& options = {}) {
    return Access::bar(registry_->open(name, options));
  }
  /// Of the only bar that has news.
  PassSample pass() { return registry_->sample().bars.at(0).latest; }
  const std::shared_ptr<Registry>& registry() { return registry_; }
  const std::vector<std::string>& warnings() const { return bench_->warnings; }
  void take_suspensions_from(std::shared_ptr<const Clock> clock) {
    bench_->clock = std::move(clock);
  }
  void set_time(double time) { bench_->time = time; }

 private:
  std::shared_ptr<Bench> bench_ = std::make_shared<Bench>();
  std::shared_ptr<Registry> registry_;
};

}  // namespace rankbar::detail

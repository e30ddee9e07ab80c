// The calls with which a program opens and ends its passes.

#include "count/registry.hpp"

#include <cmath>

#include "count/phases.hpp"
#include "os/format.hpp"
#include "record/numbers.hpp"

namespace rankbar::detail {

namespace {

/// A solver's iterations are the same on all ranks.
Work work_given_by(const BarOptions& options) {
  return options.target || options.limit ? Work::lockstep : options.work;
}

}  // namespace

Key Registry::label(NameKind kind, std::string_view text, Key bar) {
  const Key key = key_of(kind, text, bar);
  if (!labelled_.contains(key)) {
    new_labels_.emplace_back(key, Label{kind, bar, std::string(text)});
    labelled_.insert(key);
    metric_names_ += bar != 0 ? 1 : 0;
    unit_names_ += kind == NameKind::unit ? 1 : 0;
  }
  return key;
}

bool Registry::fits(std::string_view what, std::string_view name) {
  if (name.size() <= limits::name_bytes) return true;
  context_->warn(
      "long name",
      format_text(R"(the {} "{}..." is longer than {} bytes, so it is not counted; shorten it)",
                  what, name.substr(0, 40), limits::name_bytes));
  return false;
}

bool Registry::admits(std::string_view name, const BarOptions& options, Key key) {
  const auto refuse = [&](std::string_view topic, const std::string& reason) {
    context_->warn(topic, format_text(R"(the bar "{}" is not counted: {})", name, reason));
    return false;
  };
  if (closed_) return refuse("closed", "its Job has been closed");
  const auto known = names_.find(key);
  if (known == names_.end() && names_.size() == limits::bar_names) {
    return refuse("names",
                  format_text("a job has at most {} bar names; open a name again for its next pass",
                              limits::bar_names));
  }
  if ((known == names_.end() || known->second.running.empty()) &&
      running_ == limits::running_bars) {
    return refuse("running", format_text("a rank runs at most {} bars at once; finish some first",
                                         limits::running_bars));
  }
  if (unit_names_ == limits::bar_names &&
      !labelled_.contains(key_of(NameKind::unit, options.unit))) {
    return refuse("units", format_text("a job has at most {} units", limits::bar_names));
  }
  return true;
}

PassSample Registry::base_sample_for(std::string_view name, const BarOptions& options,
                                     const Name* known) {
  const auto valid = [&]<class T>(std::string_view option, std::optional<T> value) {
    if (value && !(*value >= 0 && std::isfinite(static_cast<double>(*value)))) {
      context_->warn(
          option,
          format_text(R"(the bar "{}" was given {} {}, which is ignored; it must be 0 or more)",
                      name, option, *value));
      value.reset();
    }
    return value;
  };
  const Count next = known != nullptr ? saturating_add(known->ended.pass, 1) : 1;
  // The top of the range stays free, so that there is always a next pass.
  Count pass = std::min(valid("pass", options.pass).value_or(next), max_count / 2);
  if (known != nullptr && pass < next) {
    if (options.pass) {
      context_->warn(
          "pass order",
          format_text(
              R"(the bar "{}" was given pass {} after pass {}; passes only rise, so this one is {})",
              name, pass, known->ended.pass, next));
    }
    pass = next;
  }
  const std::optional<Count> limit = unless_endless(valid("limit", options.limit));
  Convergence convergence{.target = valid("target", options.target),
                          .limit = limit ? std::optional(real(*limit)) : std::nullopt};
  // A total would only be the limit by another name.
  if (convergence.target && !limit && options.total >= 0) convergence.limit = real(*options.total);
  const bool converges = convergence.ends_the_work();
  return {.pass = pass,
          .work = work_given_by(options),
          .unit = label(NameKind::unit, options.unit),
          .total = converges ? std::nullopt : unless_endless(valid("total", options.total)),
          .source = valid("source", options.source),
          .initial = valid("initial", options.initial).value_or(0),
          .opened_at = context_->now(),
          .solver = {convergence}};
}

PassSample Registry::running_sample(const Name& name) {
  std::optional<PassSample> all = name.ended_parts;
  for (const auto& part : name.running)
    all = all ? sum_of_parts(*all, part->sample()) : part->sample();
  return all.value_or(PassSample{});
}

bool Registry::may_join(const Name& name, const BarOptions& options) {
  if (name.running.empty()) return false;
  const PassSample pass = running_sample(name);
  return pass.work == work_given_by(options) && pass.unit == key_of(NameKind::unit, options.unit) &&
         pass.pass == options.pass.value_or(pass.pass) && pass.total != pass.count();
}

void Registry::begin_pass(Key key, std::string_view name, const BarOptions& options, Pass& pass) {
  const auto [found, is_new] = names_.try_emplace(key);
  Name& entry = found->second;
  while (!entry.running.empty()) end_locked(*entry.running.back(), false);
  end_draining(entry);
  pass.base_sample = base_sample_for(name, options, is_new ? nullptr : &entry);
  label(NameKind::bar, name);
  active_.insert(key);
  if (is_new) {
    entry.first_opened = pass.base_sample.opened_at;
  } else {
    entry.previous = std::move(entry.ended);
  }
  entry.device.begin_pass();
  ++running_;
  captions_.erase(key);
  if (pass.base_sample.solver.convergence.ends_the_work())
    captions_[key].solver = pass.base_sample.solver;
}

std::shared_ptr<Pass> Registry::open(std::string_view name, const BarOptions& options, Shown shown,
                                     std::uintptr_t opener) {
  if (!fits("bar", name) || !fits("unit", options.unit)) return nullptr;
  const Key key = key_of(NameKind::bar, name);
  auto pass = std::make_shared<Pass>(shared_from_this(), key, opener, poll_request_);
  {
    const std::lock_guard lock(mutex_);
    if (!admits(name, options, key)) return nullptr;
    const auto known = names_.find(key);
    if (known != names_.end()) {
      const auto& parts = known->second.running;
      const auto own = std::ranges::find(parts, opener, &Pass::opener);
      if (own != parts.end()) end_locked(**own, false);
    }
    if (known != names_.end() && may_join(known->second, options)) {
      const PassSample& first = known->second.running.front()->base_sample;
      pass->base_sample = base_sample_for(name, options, nullptr);
      pass->base_sample.pass = first.pass;
      pass->base_sample.opened_at = first.opened_at;
    } else {
      begin_pass(key, name, options, *pass);
    }
    pass->base_sample.shown = shown;
    pass->opened_after_stop = stop_flags_.has_stopped;
    names_.at(key).running.push_back(pass);
  }
  context_->pass_changed();
  return pass;
}

void Registry::end_locked(Pass& pass, bool failed) {
  Name& name = names_.at(pass.key);
  PassSample part = pass.sample();
  part.failed = failed;
  // A pass of unknown length that is opened after the stop, such as that of the save, is whole.
  const bool may_be_cut_short =
      !pass.opened_after_stop || part.asks_to_stop || part.total || part.source;
  part.stopped = !failed && (pass.is_stopping || (stop_flags_.has_stopped && may_be_cut_short));
  name.ended_parts = name.ended_parts ? sum_of_parts(*name.ended_parts, part) : std::move(part);
  const double now = context_->now();
  pass.base_sample.ended_at = now;
  std::erase_if(name.running, [&](const auto& one) { return one.get() == &pass; });  // may free it
  if (!name.running.empty()) return;

  name.ended = *std::exchange(name.ended_parts, std::nullopt);
  name.ended.ended_at = now;
  if (name.ended.failed) {
    name.ended.added = saturating_add(name.ended.added, name.device.reached());
  } else if (!name.device.words.empty()) {
    name.device.observe(now, true);
    name.draining = true;
  }
  --running_;
}

void Registry::end_draining(Name& name) const {
  if (!std::exchange(name.draining, false)) return;
  name.device.observe(context_->now());
  name.ended.added = saturating_add(name.ended.added, name.device.reached_or_queued());
  name.ended.ended_at = name.device.moved_at;
}

void Registry::end(Pass& pass, bool failed) {
  {
    const std::lock_guard lock(mutex_);
    if (pass.base_sample.ended_at) return;
    end_locked(pass, failed);
  }
  context_->pass_changed();
}

void Registry::stop(Pass& pass) {
  {
    const std::lock_guard lock(mutex_);
    pass.is_stopping = true;
  }
  end(pass, false);
}

bool Registry::should_stop(Pass& pass, StopFlags::Call call) {
  StopFlags& flags = stop_flags_;
  pass.asks_to_stop = flags.has_asked = true;
  if (flags.has_agreed) return true;
  if (closed_) return flags.has_stopped;
  const bool is_agreed = context_->is_agreed_stop(call);
  const bool stops = call.number > 0 ? is_agreed : flags.is_requested || flags.has_heard;
  if (stops) flags.has_stopped = true;
  if (is_agreed) flags.has_agreed = true;
  return stops;
}

Metric Registry::metric(Pass& pass, NameKind kind, std::string_view name) {
  if (!fits(kind == NameKind::counter ? "counter" : "gauge", name)) return {};
  const Key key = key_of(kind, name, pass.key);
  const std::lock_guard lock(mutex_);
  if (pass.base_sample.ended_at) return {};
  if (const auto found = std::ranges::find(pass.metrics, key, &Metric::key);
      found != pass.metrics.end()) {
    return *found;
  }
  if (pass.metrics.size() == limits::metrics_per_bar ||
      (metric_names_ == limits::metrics && !labelled_.contains(key))) {
    context_->warn(
        "metrics",
        format_text(
            R"("{}" is not counted: a bar has at most {} counters and gauges, and a job {})", name,
            limits::metrics_per_bar, limits::metrics));
    return {};
  }
  Metric metric{label(kind, name, pass.key), nullptr, nullptr};
  if (kind == NameKind::counter) {
    metric.tally = std::make_shared<Tally>(poll_request_);
  } else {
    metric.value = std::make_shared<std::atomic<double>>(std::bit_cast<double>(unset_gauge_bits));
  }
  return pass.metrics.emplace_back(std::move(metric));
}

std::optional<std::uint32_t> Registry::phase(std::string_view name) {
  if (const auto index = phases::index_of(name)) return index;
  context_->warn(
      "phases",
      format_text(
          R"(the phase "{}" is not marked: a process has at most {} phase names, of at most {} bytes)",
          name.substr(0, 40), limits::phases, limits::name_bytes));
  return std::nullopt;
}

void Registry::fail() {
  const std::lock_guard lock(mutex_);
  failed_ = true;
}

void Registry::end_all() {
  for (const Key key : active_) {
    Name& name = names_.at(key);
    while (!name.running.empty()) {
      Pass& pass = *name.running.back();
      end_locked(pass, failed_ || std::uncaught_exceptions() > pass.exceptions_at_open);
    }
    end_draining(name);
  }
}

void Registry::defer() {
  const std::lock_guard lock(mutex_);
  end_all();
  deferred_ = true;
}

void Registry::close() {
  const std::lock_guard lock(mutex_);
  end_all();
  if (closed_.exchange(true)) return;
  stop_at_close_ = stop_record();
  stop_at_close_.peaks.calls_at_close = stop_flags_.calls();
  stop_at_close_.peaks.answered_at_close = stop_flags_.answered.load();
}

void Registry::request_poll() {
  if (!poll_request_) return;
  poll_request_->pending.store(true);
  stop_flags_.request_poll();
  const std::lock_guard lock(mutex_);
  for (const Key key : active_) {
    for (const std::shared_ptr<Pass>& pass : names_.at(key).running) {
      pass->tally.force_slow_path();
      for (const Metric& metric : pass->metrics) {
        if (metric.tally) metric.tally->force_slow_path();
      }
    }
  }
}

}  // namespace rankbar::detail

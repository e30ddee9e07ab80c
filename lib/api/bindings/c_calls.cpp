// The C API's functions, each a thin wrapper around the C++ call of the same name.

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "api/bindings/c_errors.hpp"
#include "api/bindings/c_join.hpp"
#include "api/bindings/c_structs.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct rankbar_job {
  rankbar::Job job;
};
struct rankbar_counter {
  rankbar::Counter counter;
};
struct rankbar_gauge {
  rankbar::Gauge gauge;
};
struct rankbar_phase {
  rankbar::Phase phase;
};
struct rankbar_bar {
  rankbar::Bar bar;
  std::mutex mutex;  // guards the maps
  std::map<std::string, rankbar_counter> counters;
  std::map<std::string, rankbar_gauge> gauges;
};
// NOLINTEND(readability-identifier-naming)

namespace rankbar::detail::c {
namespace {

class FromEnvironment final : public Joiner {
 public:
  Job join(const Settings& settings) const override { return Job::from_environment(settings); }
};

Status status_of(const rankbar_job* job) { return job != nullptr ? job->job.status() : Status(); }

/// The bar's one handle for the counter or gauge with this name.
template <class Handle, class Metric>
Handle* metric_of(const char* call, rankbar_bar* bar, const char* name,
                  std::map<std::string, Handle> rankbar_bar::*handles,
                  Metric (Bar::*make)(std::string_view) const noexcept) noexcept {
  if (bar == nullptr) return nullptr;
  Handle* handle = nullptr;
  guarded(call, [&] {
    const Handle made{(bar->bar.*make)(required(name, "name"))};
    const std::lock_guard lock(bar->mutex);
    handle = &(bar->*handles).try_emplace(name, made).first->second;
  });
  return handle;
}

}  // namespace

int make_job(const char* call, const Joiner& joiner, const rankbar_settings* settings,
             rankbar_job** job) noexcept {
  std::unique_ptr<rankbar_job> made;
  Settings own;
  const int code = guarded(call, [&] {
    *required(job, "job") = nullptr;
    own = settings_from(settings);
    made = std::make_unique<rankbar_job>();
  });
  // The other ranks' arguments may be good, and they must not be left waiting for this one.
  if (code != RANKBAR_OK) own.disable = true;
  const int joined = guarded(call, [&] {
    Job member = joiner.join(own);
    if (!made) return;
    made->job = std::move(member);
    *job = made.release();
  });
  return joined != RANKBAR_OK ? joined : code;
}

}  // namespace rankbar::detail::c

namespace c = rankbar::detail::c;

int rankbar_job_from_environment(const rankbar_settings* settings, rankbar_job** job) {
  return c::make_job(__func__, c::FromEnvironment(), settings, job);
}

void rankbar_job_poll(rankbar_job* job) {
  if (job != nullptr) job->job.poll();
}

void rankbar_job_request_stop(rankbar_job* job) {
  if (job != nullptr) job->job.request_stop();
}

int rankbar_job_progress(const rankbar_job* job, const char* bar, rankbar_progress* progress) {
  std::string missing;
  const int code = c::guarded(__func__, [&] {
    const std::string name = c::required(bar, "bar");
    const rankbar::Status status = c::status_of(job);
    const auto found = std::ranges::find(status.bars, name, &rankbar::BarStatus::name);
    const bool known = found != status.bars.end();
    c::write_progress(status, known ? &*found : nullptr, *c::required(progress, "progress"));
    if (!known) missing = "this rank has no numbers for a bar \"" + name + '"';
  });
  return missing.empty() ? code : c::refuse(RANKBAR_ERROR_NO_SUCH_BAR, __func__, missing.c_str());
}

int rankbar_job_status_json(const rankbar_job* job, char** json) {
  return c::guarded(__func__, [&] {
    *c::required(json, "json") = nullptr;
    *json = strdup(to_json(c::status_of(job)).c_str());
    if (*json == nullptr) throw std::bad_alloc();
  });
}

void rankbar_job_close(rankbar_job* job) {
  if (job != nullptr) job->job.close();
}

void rankbar_job_free(rankbar_job* job) { delete job; }

int rankbar_bar_open(rankbar_job* job, const char* name, const rankbar_bar_options* options,
                     rankbar_bar** bar) {
  return c::guarded(__func__, [&] {
    *c::required(bar, "bar") = nullptr;
    c::required(name, "name");
    const rankbar::BarOptions own = c::options_from(options);
    if (job != nullptr) *bar = new rankbar_bar{job->job.bar(name, own), {}, {}, {}};
  });
}

void rankbar_bar_add(rankbar_bar* bar, int64_t n) {
  if (bar != nullptr) bar->bar.add(n);
}

void rankbar_bar_cover(rankbar_bar* bar, double amount) {
  if (bar != nullptr) bar->bar.cover(amount);
}

void rankbar_bar_cover_to(rankbar_bar* bar, double position) {
  if (bar != nullptr) bar->bar.cover_to(position);
}

void rankbar_bar_set_total(rankbar_bar* bar, int64_t total) {
  if (bar != nullptr) bar->bar.set_total(total);
}

void rankbar_bar_residual(rankbar_bar* bar, double value) {
  if (bar != nullptr) bar->bar.residual(value);
}

void rankbar_bar_set_label(rankbar_bar* bar, const char* label) {
  if (bar != nullptr) bar->bar.set_label(label != nullptr ? label : "");
}

void rankbar_bar_finish(rankbar_bar* bar) {
  if (bar != nullptr) bar->bar.finish();
}

int rankbar_bar_should_stop(rankbar_bar* bar) {
  return bar != nullptr && bar->bar.should_stop() ? 1 : 0;
}

void rankbar_bar_stop(rankbar_bar* bar) {
  if (bar != nullptr) bar->bar.stop();
}

void rankbar_bar_fail(rankbar_bar* bar) {
  if (bar != nullptr) bar->bar.fail();
}

void rankbar_bar_free(rankbar_bar* bar) { delete bar; }

rankbar_counter* rankbar_bar_counter(rankbar_bar* bar, const char* name) {
  return c::metric_of(__func__, bar, name, &rankbar_bar::counters, &rankbar::Bar::counter);
}

rankbar_gauge* rankbar_bar_gauge(rankbar_bar* bar, const char* name) {
  return c::metric_of(__func__, bar, name, &rankbar_bar::gauges, &rankbar::Bar::gauge);
}

rankbar_phase* rankbar_phase_begin(rankbar_job* job, const char* name) {
  if (job == nullptr) return nullptr;
  rankbar_phase* phase = nullptr;
  c::caught(__func__,
            [&] { phase = new rankbar_phase{job->job.phase(c::required(name, "name"))}; });
  return phase;
}

void rankbar_counter_add(rankbar_counter* counter, int64_t n) {
  if (counter != nullptr) counter->counter.add(n);
}

void rankbar_gauge_set(rankbar_gauge* gauge, double value) {
  if (gauge != nullptr) gauge->gauge.set(value);
}

void rankbar_phase_end(rankbar_phase* phase) { delete phase; }

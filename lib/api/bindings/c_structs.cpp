#include "api/bindings/c_structs.hpp"

#include <algorithm>
#include <string>

namespace rankbar::detail::c {
namespace {

template <class Struct>
void check_initialised(const Struct& given, const char* initialiser) {
  if (given.size == sizeof given) return;
  throw Error("the struct's size is " + std::to_string(given.size) + "; start it from " +
              initialiser);
}

template <class Number>
std::optional<Number> if_given(Number number) {
  return number == Number{RANKBAR_UNKNOWN} ? std::nullopt : std::optional(number);
}

std::optional<std::string> if_given(const char* text) {
  return text == nullptr ? std::nullopt : std::optional<std::string>(text);
}

Display display_from(int display) {
  switch (display) {
    case RANKBAR_DISPLAY_AUTO:
      return Display::automatic;
    case RANKBAR_DISPLAY_LIVE:
      return Display::live;
    case RANKBAR_DISPLAY_LOG:
      return Display::log;
    case RANKBAR_DISPLAY_OFF:
      return Display::off;
    default:
      throw Error("display is " + std::to_string(display) + ", not a RANKBAR_DISPLAY_ constant");
  }
}

Work work_from(int work) {
  switch (work) {
    case RANKBAR_WORK_SHARD:
      return Work::shard;
    case RANKBAR_WORK_QUEUE:
      return Work::queue;
    case RANKBAR_WORK_LOCKSTEP:
      return Work::lockstep;
    default:
      throw Error("work is " + std::to_string(work) + ", not a RANKBAR_WORK_ constant");
  }
}

int constant_for(State state) {
  switch (state) {
    case State::running:
      return RANKBAR_STATE_RUNNING;
    case State::idle:
      return RANKBAR_STATE_IDLE;
    case State::done:
      return RANKBAR_STATE_DONE;
    case State::failed:
      return RANKBAR_STATE_FAILED;
    case State::stopped:
      return RANKBAR_STATE_STOPPED;
    case State::stale:
      return RANKBAR_STATE_STALE;
  }
  return RANKBAR_UNKNOWN;
}

}  // namespace

Settings settings_from(const rankbar_settings* given) {
  if (given == nullptr) return {};
  const rankbar_settings& own = *given;
  check_initialised(own, "RANKBAR_SETTINGS_INIT");
  Settings settings{.name = if_given(own.name).value_or(""),
                    .interval = if_given(own.interval),
                    .log_interval = if_given(own.log_interval),
                    .stall_after = if_given(own.stall_after),
                    .time_limit = if_given(own.time_limit),
                    .status = if_given(own.status),
                    .history = if_given(own.history),
                    .prometheus = if_given(own.prometheus),
                    .dir = if_given(own.dir),
                    .job = if_given(own.job)};
  if (own.display != RANKBAR_UNKNOWN) settings.display = display_from(own.display);
  if (own.disable != 0) settings.disable = true;
  return settings;
}

BarOptions options_from(const rankbar_bar_options* given) {
  if (given == nullptr) return {};
  const rankbar_bar_options& own = *given;
  check_initialised(own, "RANKBAR_BAR_OPTIONS_INIT");
  BarOptions options{.work = work_from(own.work),
                     .total = if_given(own.total),
                     .source = if_given(own.source),
                     .initial = if_given(own.initial),
                     .pass = if_given(own.pass),
                     .target = if_given(own.target),
                     .limit = if_given(own.limit)};
  if (own.unit != nullptr) options.unit = own.unit;
  return options;
}

void write_progress(const Status& status, const BarStatus* bar, rankbar_progress& given) {
  check_initialised(given, "RANKBAR_PROGRESS_INIT");
  rankbar_progress own = RANKBAR_PROGRESS_INIT;
  if (status.time_left) own.time_left = std::max(0.0, *status.time_left);
  if (bar != nullptr) {
    own.state = constant_for(bar->state);
    own.ranks = bar->ranks;
    own.finished = bar->finished;
    own.estimated = bar->estimated ? 1 : 0;
    own.pass = bar->pass;
    own.count = bar->count;
    own.total = bar->total.value_or(RANKBAR_UNKNOWN);
    own.rate = bar->rate.value_or(RANKBAR_UNKNOWN);
    own.eta = bar->eta.value_or(RANKBAR_UNKNOWN);
    own.eta_low = bar->eta_low.value_or(RANKBAR_UNKNOWN);
    own.eta_high = bar->eta_high.value_or(RANKBAR_UNKNOWN);
    own.elapsed = bar->elapsed;
    own.age = status.age;
  }
  given = own;
}

}  // namespace rankbar::detail::c

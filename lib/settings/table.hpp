#pragma once

#include "settings/config.hpp"
#include "settings/parsers.hpp"

namespace rankbar::detail {

/// Which ranks use a setting. Over MPI and NCCL, rank 0 broadcasts those that all ranks use.
enum class UsedBy { each_rank, all_ranks_alike };

/// The table of settings. Reading them, comparing them between ranks and Python's binding all walk
/// it. `row` gets the variable, the member of Config, the member of the public Settings (nullptr if
/// there is only the variable), the parser, what to say of a bad value, and who uses it.
template <class Row>
void for_each_setting(Row row) {
  using enum UsedBy;
  constexpr TimeParser any_time{0.001, 1e10};
  constexpr auto lost_path = "is relative to a working directory that is gone; give a full path";
  row("RANKBAR_DISPLAY", &Config::display, &Settings::display, parse_display,
      "is not auto, live, log or off", each_rank);
  row("RANKBAR_INTERVAL", &Config::fixed_interval, &Settings::interval, TimeParser{0.001, 3600},
      "is not a time from 1ms to 1h; try 0.5s", all_ranks_alike);
  row("RANKBAR_LOG_INTERVAL", &Config::log_interval, &Settings::log_interval, any_time,
      "is not a time above zero; try 30s", each_rank);
  row("RANKBAR_STALL_AFTER", &Config::stall_after, &Settings::stall_after, any_time,
      "is not a time above zero; try 5m", all_ranks_alike);
  row("RANKBAR_TIME_LIMIT", &Config::time_limit, &Settings::time_limit, any_time,
      "is not a time above zero; try 1.5h or 01:30:00", each_rank);
  row("RANKBAR_STATUS", &Config::status, &Settings::status, parse_path, lost_path, each_rank);
  row("RANKBAR_HISTORY", &Config::history, &Settings::history, parse_path, lost_path, each_rank);
  row("RANKBAR_PROMETHEUS", &Config::prometheus, &Settings::prometheus, parse_path, lost_path,
      each_rank);
  row("RANKBAR_DIR", &Config::dir, &Settings::dir, parse_path, lost_path, each_rank);
  row("RANKBAR_JOB", &Config::job, &Settings::job, parse_name, "is longer than 255 bytes",
      each_rank);
  row("RANKBAR_PROGRAMS", &Config::programs, nullptr, parse_text, "", each_rank);
  row("RANKBAR_PORTS", &Config::ports, nullptr, parse_ports,
      "is not a port or a range of ports; try 40000-40099", each_rank);
  row("RANKBAR_STACKS", &Config::stacks, nullptr, parse_switch, "is not 1 or 0", all_ranks_alike);
  row("RANKBAR_REMEMBER", &Config::remember, nullptr, parse_switch, "is not 1 or 0", each_rank);
  row("RANKBAR_STOP_MARGIN", &Config::stop_margin, nullptr, TimeParser{0, 1e10},
      "is not a time; try 5m", each_rank);
  row("RANKBAR_ON_ALERT", &Config::on_alert, nullptr, parse_text, "", each_rank);
  row("RANKBAR_ABORT_AFTER", &Config::abort_after, nullptr, any_time,
      "is not a time above zero; try 10m", all_ranks_alike);
  row("RANKBAR_DISABLE", &Config::disable, &Settings::disable, parse_switch, "is not 1 or 0",
      each_rank);
}

}  // namespace rankbar::detail

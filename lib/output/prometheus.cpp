#include "output/prometheus.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "text/state_names.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

std::string label(std::string_view name, std::string_view text) {
  std::string escaped;
  for (const char byte : printable(text)) {
    if (byte == '\\' || byte == '"') escaped += '\\';
    escaped += byte;
  }
  return format_text(R"(,{}="{}")", name, escaped);
}

/// node_exporter drops a whole file for a timestamp, a family in two pieces or a repeated series.
class Families {
 public:
  explicit Families(const Status& status)
      : common_(label("job_id", status.job).substr(1) + label("job_name", status.name)) {
    if (status.task) common_ += label("task", std::to_string(status.task->id));
  }

  template <class Number>
  void add(std::string_view name, std::string_view help, const std::string& labels, Number value) {
    std::string text = format_text("{}", value);
    if (const auto real = static_cast<double>(value); !std::isfinite(real)) {
      text = std::isnan(real) ? "NaN" : (real > 0 ? "+Inf" : "-Inf");
    }
    families_[{name, help}][common_ + labels] = text;
  }
  template <class Number>
  void add(std::string_view name, std::string_view help, const std::string& labels,
           std::optional<Number> value) {
    if (value) add(name, help, labels, *value);
  }

  std::string text() const {
    std::string text;
    for (const auto& [family, series] : families_) {
      text += format_text("# HELP rankbar_{0} {1}\n# TYPE rankbar_{0} gauge\n", family.first,
                          family.second);
      for (const auto& [labels, value] : series)
        text += format_text("rankbar_{}{{{}}} {}\n", family.first, labels, value);
    }
    return text;
  }

 private:
  std::string common_;
  std::map<std::pair<std::string_view, std::string_view>, std::map<std::string, std::string>>
      families_;
};

void add_bar(Families& out, const BarStatus& bar) {
  const std::string of_bar = label("bar", bar.name);
  out.add("bar_state", "1 for the bar's state.", of_bar + label("state", name_of(bar.state)), 1);
  out.add("bar_pass", "Number of the latest pass.", of_bar, bar.pass);
  out.add("bar_ranks", "Ranks that the bar's numbers cover.", of_bar, bar.ranks);
  out.add("items_done", "Items counted in the latest pass.", of_bar, bar.count);
  out.add("items_expected", "The pass's total.",
          of_bar + label("estimated", bar.estimated ? "true" : "false"), bar.total);
  out.add("fraction_done", "How much of the pass is done, from 0 to 1.", of_bar, bar.fraction);
  out.add("quiet_seconds", "Time since the bar last advanced.", of_bar, bar.quiet);
  out.add("items_per_second", "Recent rate.", of_bar, bar.rate);
  out.add("eta_seconds", "Time until the pass ends.", of_bar, bar.eta);
  out.add("eta_low_seconds", "Lower end of the ETA's 80% range.", of_bar, bar.eta_low);
  out.add("eta_high_seconds", "Upper end of the ETA's 80% range.", of_bar, bar.eta_high);
  for (const auto& [name, counter] : bar.counters) {
    out.add("tally", "A counter of the pass, summed over ranks.", of_bar + label("name", name),
            counter.count);
    out.add("tally_per_second", "A counter's recent rate.", of_bar + label("name", name),
            counter.rate);
  }
  for (const auto& [name, value] : bar.gauges) {
    out.add("value", "A gauge of the pass, averaged over ranks.", of_bar + label("name", name),
            value);
  }
}

void add_reading(Families& out, const std::string& name, const Reading& reading) {
  const std::string of_reading = label("name", name);
  for (const auto& [which, value] :
       {std::pair{"min", reading.min}, {"mean", reading.mean}, {"max", reading.max}}) {
    out.add("hardware", "A hardware reading, over the ranks.",
            of_reading + label("of_ranks", which), value);
  }
  for (const auto& [which, rank] :
       {std::pair{"min", reading.min_rank}, {"max", reading.max_rank}}) {
    out.add("hardware_rank", "The rank at an extreme of a reading.",
            of_reading + label("of_ranks", which), rank);
  }
}

}  // namespace

std::string to_prometheus(const Status& status) {
  Families out(status);
  out.add("schema", "Version of this file's layout.", "", status.schema);
  out.add("state", "1 for the job's state.", label("state", name_of(status.state)), 1);
  out.add("ranks", "Ranks in the job.", "", status.ranks);
  out.add("updated_timestamp_seconds", "When this file was written.", "", status.time);
  out.add("elapsed_seconds", "Time since the ranks joined.", "", status.elapsed);
  out.add("age_seconds", "How old the numbers were then.", "", status.age);
  out.add("job_eta_seconds", "Time until the job ends, going by an earlier run.", "", status.eta);
  out.add("time_left_seconds", "Time until the job's time limit.", "", status.time_left);
  for (const char* kind : alert_names) {
    out.add("alerts", "Alerts that are raised now.", label("kind", kind),
            std::ranges::count(status.alerts, kind, &Alert::kind));
  }
  for (const BarStatus& bar : status.bars) add_bar(out, bar);
  for (const auto& [name, reading] : status.hardware) add_reading(out, name, reading);
  return out.text();
}

}  // namespace rankbar::detail

#include "cli/report/chart.hpp"

#include <algorithm>
#include <cmath>

#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

constexpr double plot_left = 84;
constexpr double plot_width = 800;
constexpr double plot_top = 20;

/// A round step that cuts `span` into no more than `most` parts.
double round_step(double span, double most, Chart::Unit unit) {
  const double least = span / most;
  if (unit == Chart::Unit::seconds && least > 10) {
    for (const double step :
         {15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200}) {
      if (step >= least) return step;
    }
    return 86400 * std::ceil(least / 86400);
  }
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

std::vector<double> ticks_within(double span, int most, Chart::Unit unit) {
  const double step = round_step(span, most, unit);
  std::vector<double> ticks;
  for (int i = 0; i <= most && i * step <= span * 1.001; ++i) ticks.push_back(i * step);
  return ticks;
}

std::string tick_text(double value, Chart::Unit unit) {
  if (value == 0) return "0";
  return unit == Chart::Unit::seconds ? detail::duration_text(value) : detail::brief(value);
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char byte : detail::printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(byte) != std::string_view::npos;
    escaped += is_markup ? detail::format_text("&#{};", int{byte}) : std::string(1, byte);
  }
  return escaped;
}

double Chart::x_of(double time) const {
  return plot_left + plot_width * std::clamp(time / duration_, 0.0, 1.0);
}

double Chart::y_of(double value) const {
  return plot_top + height_ * (1 - std::clamp(value / top_, 0.0, 1.0));
}

void Chart::add_label(double value, const std::string& text) {
  body_ += detail::format_text(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                               plot_left - 8, y_of(value) + 4, html_text(text));
}

void Chart::add_value_axis(Unit unit, const std::string& suffix) {
  for (const double value : ticks_within(top_, height_ > 100 ? 5 : 4, unit)) {
    body_ += detail::format_text(R"(<path class="grid" d="M{} {:.1f}h{}"/>)", plot_left,
                                 y_of(value), plot_width);
    add_label(value, tick_text(value, unit) + suffix);
  }
}

std::string Chart::path_of(const Points& points, bool as_band) const {
  std::string path;
  const auto has_value = [](const Point& point) { return point.value.has_value(); };
  for (auto first = points.begin();
       (first = std::find_if(first, points.end(), has_value)) != points.end();) {
    const auto end = std::find_if_not(first, points.end(), has_value);
    path += 'M';
    for (auto point = first; point != end; ++point)
      path +=
          detail::format_text("{:.1f} {:.1f} ", x_of(point->time), y_of(point->value.value_or(0)));
    for (auto point = end; as_band && point != first; --point)
      path += detail::format_text("{:.1f} {:.1f} ", x_of(point[-1].time), y_of(point[-1].upper));
    path += as_band ? "z" : "h0";  // so that a single point shows as a dot
    first = end;
  }
  return path;
}

void Chart::add_line(const Points& points, const std::string& style) {
  body_ += detail::format_text(R"(<path class="line {}" d="{}"/>)", style, path_of(points, false));
}

void Chart::add_band(const Points& points, const std::string& style) {
  body_ += detail::format_text(R"(<path class="band {}" d="{}"/>)", style, path_of(points, true));
}

void Chart::add_cell(double from, double to, double low, double high, const std::string& style,
                     const std::string& hint) {
  body_ += detail::format_text(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
      style, x_of(from), y_of(high), std::max(2.0, x_of(to) - x_of(from)), y_of(low) - y_of(high),
      html_text(hint));
}

void Chart::add_marks(const std::vector<TimeMark>& marks) {
  constexpr double label_width = 64;
  double free_from = 0;
  for (const TimeMark& mark : marks) {
    add_cell(mark.from, mark.to, 0, top_, "alert", mark.text);
    const double x = std::min(x_of(mark.from), plot_left + plot_width - label_width / 2);
    if (x < free_from) continue;
    body_ += detail::format_text(R"(<text class="alert" x="{:.1f}" y="{}">{}</text>)", x,
                                 plot_top - 6, html_text(mark.label));
    free_from = x + label_width;
  }
}

std::string Chart::svg(const std::string& description) const {
  std::string axis;
  for (const double time : ticks_within(duration_, 10, Unit::seconds)) {
    axis += detail::format_text(
        R"(<path class="tick" d="M{0:.1f} {1}v4"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3}</text>)",
        x_of(time), y_of(0), y_of(0) + 18, tick_text(time, Unit::seconds));
  }
  return detail::format_text(R"(<svg role="img" aria-label="{}" viewBox="0 0 {} {}">{}{}</svg>)",
                             html_text(description), plot_left + plot_width + 28, y_of(0) + 26,
                             body_, axis);
}

}  // namespace rankbar::cli

#pragma once

// Draws charts over a job's time as SVG. Colours come from the page's classes.

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rankbar::cli {

/// Any text as the content of an element or of an attribute.
std::string html_text(std::string_view text);

/// A stretch of the job in which an alert was up.
struct TimeMark {
  double from = 0;
  double to = 0;
  std::string label;
  std::string text;
};

class Chart {
 public:
  /// A point without a value breaks its line.
  struct Point {
    double time = 0;
    std::optional<double> value;
    double upper = 0;  // of a band
  };
  using Points = std::vector<Point>;
  enum class Unit { number, seconds };

  /// Shows `duration` seconds, and values from 0 to `top`.
  Chart(double duration, double top, double height = 150)
      : duration_(duration > 0 ? duration : 1), top_(top > 0 ? top : 1), height_(height) {}

  void add_value_axis(Unit unit, const std::string& suffix = "");
  void add_label(double value, const std::string& text);
  void add_line(const Points& points, const std::string& style);
  void add_band(const Points& points, const std::string& style);
  void add_cell(double from, double to, double low, double high, const std::string& style,
                const std::string& hint);
  void add_marks(const std::vector<TimeMark>& marks);

  std::string svg(const std::string& description) const;

 private:
  double x_of(double time) const;
  double y_of(double value) const;
  std::string path_of(const Points& points, bool as_band) const;

  double duration_;
  double top_;
  double height_;
  std::string body_;
};

}  // namespace rankbar::cli

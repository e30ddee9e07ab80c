#pragma once

#include <memory>
#include <optional>

#include "output/footer.hpp"
#include "output/frame.hpp"
#include "output/line_writer.hpp"
#include "output/log.hpp"
#include "output/output.hpp"
#include "output/refresh_schedule.hpp"
#include "rankbar/settings.hpp"

namespace rankbar::detail {

/// What the environment says about standard error. Read on the application's thread.
struct StderrInfo {
  static StderrInfo from_environment();

  std::shared_ptr<const File> standard_error;
  TerminalFeatures features;
  bool dumb = false;  // understands no escape sequence
  long utc_offset = 0;
  std::shared_ptr<RefreshSchedule> refresh_schedule = std::make_shared<RefreshSchedule>();
  std::shared_ptr<LineWriter> line_writer = detail::line_writer();

  void write_line(const std::string& line) const { line_writer->write(*standard_error, line); }
};

/// The display for people: a live bar while there is a terminal to draw on, else log lines.
/// Alerts and the summary go to standard error either way.
class Screen : public Output {
 public:
  Screen(StderrInfo stderr_info, Display display, Log log)
      : stderr_info_(std::move(stderr_info)),
        display_(display),
        frame_(stderr_info_.features),
        log_(std::move(log)) {}

  void show(const Status& status) override;
  void hand_over(const Status& status) override;

 private:
  bool draw_footer(const Status& status);
  void draw_in_place(const Status& status);
  void print(const std::vector<std::string>& lines, const Status& status);

  StderrInfo stderr_info_;
  Display display_;
  bool searched_ = false;
  std::optional<Footer> footer_;
  bool line_is_open_ = false;  // after `draw_in_place`
  double shown_at_ = 0;        // the time of the last Status
  Frame frame_;
  Log log_;
};

}  // namespace rankbar::detail

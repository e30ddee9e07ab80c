#pragma once

#include <memory>
#include <optional>

#include "output/cadence.hpp"
#include "output/footer.hpp"
#include "output/frame.hpp"
#include "output/log.hpp"
#include "output/output.hpp"
#include "rankbar/settings.hpp"

namespace rankbar::detail {

/// What the environment says about standard error. Read on the application's thread.
struct Surface {
  static Surface from_environment();

  std::shared_ptr<const File> standard_error;
  Look look;
  bool dumb = false;  // understands no escape sequence
  long utc_offset = 0;
  std::shared_ptr<Cadence> cadence = std::make_shared<Cadence>();
};

/// The display for people: a live bar while there is a terminal to draw on, else log lines.
/// Alerts and the summary go to standard error either way.
class Screen : public Output {
 public:
  Screen(Surface surface, Display display, Log log)
      : surface_(std::move(surface)),
        display_(display),
        frame_(surface_.look),
        log_(std::move(log)) {}

  void show(const Status& status) override;

 private:
  bool draw_footer(const Status& status);
  void draw_in_place(const Status& status);
  void print(const std::vector<std::string>& lines, const Status& status);

  Surface surface_;
  Display display_;
  bool searched_ = false;
  std::optional<Footer> footer_;
  bool line_is_open_ = false;  // after `draw_in_place`
  Frame frame_;
  Log log_;
};

}  // namespace rankbar::detail

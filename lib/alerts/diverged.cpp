#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

Finding divergence_of(const std::string& name, Count step) {
  return {
      .kind = AlertKind::diverged,
      .subject = key_of(NameKind::bar, name),
      .ranks = {},
      .text = format_text("{} has had a NaN or an infinity since step {}", in_quotes(name), step),
      .hold = 0};
}

}  // namespace rankbar::detail

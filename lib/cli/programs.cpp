#include "cli/programs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/run/run.hpp"
#include "logs/known_programs.hpp"
#include "os/process.hpp"
#include "output/line.hpp"
#include "settings/config.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

int list_programs() {
  using detail::printable;
  const auto programs =
      known_programs(detail::configure({}, detail::variable).programs, install_prefix());
  std::vector<std::array<std::string, 4>> rows{{"PROGRAM", "CAN STOP", "CHECKED BY", "FILE"}};
  for (std::size_t i = 0; i < programs->files.size(); ++i) {
    const ProgramFile& file = *programs->files[i];
    if (!programs->is_usable(i)) continue;
    rows.push_back({printable(file.name), file.rules()->stop ? "yes" : "no",
                    printable(file.checked.empty() ? "-" : file.checked),
                    printable(file.path.native())});
  }
  std::array<int, 3> widths{};
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths.at(i) = std::max(widths.at(i), detail::width_of(row.at(i)));
  }
  for (const auto& [name, stops, checked, path] : rows)
    fmt::print("{:{}}  {:{}}  {:{}}  {}\n", name, widths[0], stops, widths[1], checked, widths[2],
               path);
  std::ranges::for_each(programs->problems, say);
  return programs->problems.empty() ? 0 : 1;
}

}  // namespace rankbar::cli

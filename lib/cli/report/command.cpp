#include "cli/report/command.hpp"

#include <fmt/format.h>

#include "cli/report/report.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"

namespace rankbar::cli {

void report(const std::string& target, const ReportOptions& options) {
  const Report report = report_of(read_history(target, options.reading));
  if (options.html) {
    std::error_code absent;
    if (std::filesystem::equivalent(*options.html, target, absent))
      throw std::runtime_error("--html names the file that the report is made from");
    try {
      detail::replace_file(*options.html, report_html(report));
    } catch (const std::system_error& error) {
      throw std::runtime_error(
          detail::format_text(R"(cannot write "{}": {})", *options.html, error.code().message()));
    }
  }
  fmt::print("{}", options.as_json ? report_json(report) : report_text(report));
}

}  // namespace rankbar::cli

#pragma once

// The command's definition, in the forms that other programs read.

#include <CLI/CLI.hpp>
#include <string>

namespace rankbar::cli {

/// In roff, for section 1.
std::string man_page_of(const CLI::App& app, const std::string& version);
std::string bash_completion_of(const CLI::App& app);

}  // namespace rankbar::cli

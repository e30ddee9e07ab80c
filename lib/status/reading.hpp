#pragma once

#include <cstddef>
#include <string_view>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Room for a job at every limit.
inline constexpr std::size_t most_status_bytes = std::size_t{32} << 20;

/// Keys, states and kinds that it does not know are accepted. Throws std::runtime_error, which says
/// what is wrong in words that follow "it".
Status status_from_json(std::string_view text);

}  // namespace rankbar::detail

#pragma once

#include <optional>

#include "preload/page.h"
#include "record/sample.hpp"

namespace rankbar::detail {

/// A copy of a page that the sampling library may be writing to, without its buffers.
RankbarPage read_page(const RankbarPage& page);

/// Nothing until the program has made an MPI call.
std::optional<WaitSample> waits_in(const RankbarPage& page);

}  // namespace rankbar::detail

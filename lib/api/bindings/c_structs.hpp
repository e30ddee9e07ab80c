#pragma once

// The C API's structs, to and from the C++ ones. These throw Error for one that cannot be right.

#include "rankbar/rankbar.h"
#include "rankbar/rankbar.hpp"

namespace rankbar::detail::c {

Settings settings_from(const rankbar_settings* given);
BarOptions options_from(const rankbar_bar_options* given);

/// With no bar, it writes only what is known of the job.
void write_progress(const Status& status, const BarStatus* bar, rankbar_progress& given);

}  // namespace rankbar::detail::c

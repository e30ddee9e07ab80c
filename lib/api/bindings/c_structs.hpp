#pragma once

// Conversions between the C API's structs and the C++ ones. They throw Error for an invalid one.

#include "rankbar/rankbar.h"
#include "rankbar/rankbar.hpp"

namespace rankbar::detail::c {

Settings settings_from(const rankbar_settings* given);
BarOptions options_from(const rankbar_bar_options* given);

/// With no bar, it writes only what is known of the job.
void write_progress(const Status& status, const BarStatus* bar, rankbar_progress& given);

}  // namespace rankbar::detail::c

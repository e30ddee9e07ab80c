#pragma once

#include "logs/input_plan.hpp"

namespace rankbar::cli {

/// Follows an input of LAMMPS or SPARTA through its variables, loops, conditions and included
/// files, and lists the runs. Where it can no longer be followed, one run of unknown length stands
/// for the rest. With partitions, it is the plan of the first.
InputPlan read_lammps_input(const std::filesystem::path& path, const std::filesystem::path& folder,
                            const detail::Strings& arguments);

}  // namespace rankbar::cli

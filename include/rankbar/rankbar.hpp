#pragma once

// The whole API, except headers that need another library's, such as <rankbar/mpi.hpp>.

#include "rankbar/bar.hpp"
#include "rankbar/error.hpp"
#include "rankbar/job.hpp"
#include "rankbar/options.hpp"
#include "rankbar/phase.hpp"
#include "rankbar/settings.hpp"
#include "rankbar/status.hpp"

#pragma once

// What a test can ask of the doubles for CUDA and NCCL. These are weak, so that the same test
// objects also link against the real libraries, where they are null.

#include <string>

namespace doubles {

/// How often this process has called the function of that name.
[[gnu::weak]] long calls_of(const std::string& name);
/// The next call of that name fails.
[[gnu::weak]] void fail_next(const std::string& name);
/// The next collective on the newest communicator fails in the background, and never ends.
[[gnu::weak]] void break_network();

}  // namespace doubles

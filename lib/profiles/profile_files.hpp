#pragma once

// Profiles are kept as FOLDER/PROGRAM-ARGUMENTS.json, where both parts are hashes.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "os/child.hpp"
#include "profiles/profile.hpp"

namespace rankbar::detail {

/// What a run has in common with the runs that may predict it.
struct RunIdentity {
  /// `job` tells apart the Jobs of one program, and `input` the runs with equal command lines.
  /// Nothing for an interactive interpreter, which does something else each time.
  static std::optional<RunIdentity> of(const Strings& command, const std::string& job,
                                       const std::string& input);

  std::string program;
  std::string arguments;
};

struct StoredProfile {
  Profile profile;
  double time = 0;  // when its run ended, since the Unix epoch
  bool has_same_arguments = false;
};

/// That of the same arguments first, and then the newest. A file that is damaged, or has another
/// version, is passed over.
std::vector<StoredProfile> load_profiles(const std::filesystem::path& folder,
                                         const RunIdentity& identity);

/// Also removes the oldest profiles, if there are too many. Throws std::system_error.
void save_profile(const std::filesystem::path& folder, const RunIdentity& identity,
                  const Profile& profile, double time);

}  // namespace rankbar::detail

#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "cli/run/relay.hpp"

namespace rankbar::cli {

/// How the program's standard output and error are read. A regular file stays the program's own.
/// Only a pipe, a terminal and the like get a Relay, since what goes there cannot be read again.
class Outputs {
 public:
  struct Needs {
    bool is_under_launcher = false;
    int rank = 0;
    int ranks = 1;
    bool ranks_count_apart = false;
  };

  /// Call it before the program starts. Throws std::system_error.
  void arrange(const Needs& needs);

  bool are_read() const { return !files_.empty() || !relays_.empty(); }
  /// Pairs of a descriptor of ours, and the number that it gets in the program.
  const std::vector<std::pair<int, int>>& replacements() const { return replacements_; }
  /// "DEVICE:INODE" of the program's standard output, if that is read and is no terminal.
  const std::optional<std::string>& buffered_output() const { return buffered_output_; }
  /// The descriptors that lead to regular files, without repeats.
  const std::vector<int>& files() const { return files_; }
  /// Whether another `rankbar run` has begun to write to one of those.
  bool is_a_file_shared() const;
  std::deque<Relay>& relays() { return relays_; }
  const std::deque<Relay>& relays() const { return relays_; }
  /// Null unless the program's standard error is relayed.
  RelayState* relay_of_standard_error() const { return relay_of_standard_error_; }

 private:
  enum class Way { leave, read, relay };

  Way way_for_file(int descriptor, const Needs& needs);

  std::deque<Relay> relays_;
  std::vector<int> files_;
  std::vector<detail::File> claims_;
  std::vector<std::pair<int, int>> replacements_;
  std::optional<std::string> buffered_output_;
  RelayState* relay_of_standard_error_ = nullptr;
};

/// "DEVICE:INODE", or an empty text if there is no such file.
std::string identity_of_file(const std::string& path);

}  // namespace rankbar::cli

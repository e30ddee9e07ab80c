#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logs/program_file.hpp"

namespace rankbar::cli {

/// The known programs. Of two files that fit, the earlier one counts.
struct Programs {
  /// A file that cannot be used is passed over, with a sentence in `problems`.
  void add_folder(const std::filesystem::path& folder);

  void add(std::shared_ptr<const ProgramFile> file);

  struct InCommand {
    std::size_t index = 0;
    detail::Strings arguments;  // from the program's name on
  };
  /// The first whose program is among the words of `command`.
  std::optional<InCommand> find_in(const detail::Strings& command);
  /// Throws std::runtime_error if there is none.
  std::size_t index_of(const std::string& name);
  /// Whether its patterns compile. If not, `problems` says why.
  bool is_usable(std::size_t index);

  std::vector<std::shared_ptr<const ProgramFile>> files;
  std::uint64_t fingerprint = 0;  // of their texts, in their order
  detail::Strings problems;
};

}  // namespace rankbar::cli

#include "logs/programs.hpp"

#include <algorithm>

#include "os/format.hpp"

namespace rankbar::cli {
namespace {

std::string why_ignored(const std::filesystem::path& file, const std::exception& error) {
  return detail::format_text(R"(the program file "{}" is ignored: {})", file.native(),
                             error.what());
}

}  // namespace

void Programs::add_folder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths = detail::entries_of(folder);
  std::ranges::sort(paths);
  for (const std::filesystem::path& path : paths) {
    try {
      if (path.extension() == ".json") add(std::make_shared<const ProgramFile>(path));
    } catch (const std::exception& error) {
      problems.push_back(why_ignored(path, error));
    }
  }
}

void Programs::add(std::shared_ptr<const ProgramFile> file) {
  fingerprint = 31 * fingerprint + std::hash<std::string>{}(file->text);
  files.push_back(std::move(file));
}

bool Programs::is_usable(std::size_t index) try {
  return files.at(index)->rules() != nullptr;
} catch (const std::exception& error) {
  problems.push_back(why_ignored(files.at(index)->path, error));
  return false;
}

std::optional<Programs::InCommand> Programs::find_in(const detail::Strings& command) {
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      auto arguments = files[index]->find_in(command);
      if (arguments && is_usable(index)) return InCommand{index, *std::move(arguments)};
    } catch (const std::runtime_error& error) {
      problems.push_back(why_ignored(files[index]->path, error));
    }
  }
  return std::nullopt;
}

std::size_t Programs::index_of(const std::string& name) {
  // The name of the file decides between two of one program.
  for (const bool by_file : {true, false}) {
    for (std::size_t index = 0; index < files.size(); ++index) {
      const std::string own = by_file ? files[index]->path.stem().native() : files[index]->name;
      if (strcasecmp(own.c_str(), name.c_str()) == 0 && is_usable(index)) return index;
    }
  }
  throw std::runtime_error(
      detail::format_text(R"("{}" is not a known program; `rankbar programs` lists those)", name));
}

}  // namespace rankbar::cli

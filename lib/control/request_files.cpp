#include "control/request_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "os/replace_file.hpp"
#include "runs/folders.hpp"

namespace rankbar::detail {

void write_request(const std::filesystem::path& run, const Question& question) {
  replace_private_file(run / request_name, encode(question));
}

std::optional<Question> read_own_request(const std::filesystem::path& run) {
  constexpr std::size_t longest = 1 << 16;
  const std::filesystem::path file = run / request_name;
  struct stat info {};
  if (!refresh_folder(run) || lstat(file.c_str(), &info) != 0 || info.st_uid != geteuid())
    return std::nullopt;
  FileVersion any;
  return decode_question(read_if_changed(file, longest, any).value_or(""));
}

void write_answer(const std::filesystem::path& run, const Answer& answer) {
  if (!run.empty()) replace_private_file(run / answer_name, encode(answer));
}

std::optional<Answer> read_new_answer(const std::filesystem::path& run, FileVersion& seen) try {
  constexpr std::size_t longest = std::size_t{256} << 20;
  refresh_folder(run);
  const auto bytes = read_if_changed(run / answer_name, longest, seen);
  return bytes ? std::optional(decode_answer(*bytes)) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace rankbar::detail

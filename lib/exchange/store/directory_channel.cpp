#include "exchange/store/directory_channel.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "record/bytes.hpp"
#include "record/rank_snapshot.hpp"
#include "system/format.hpp"
#include "system/replace_file.hpp"

namespace rankbar::detail {

void DirectoryChannel::send_request(const Request& request) {
  replace_private_file(folder_->path() / request_name_, encode(request));
}

std::optional<Request> DirectoryChannel::receive_request() {
  const std::filesystem::path folder = folder_->known_path();
  // NFS remembers that a file is missing until its folder is opened again.
  if (!File(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))) return std::nullopt;
  const std::filesystem::path file = folder / request_name_;
  struct stat info {};
  if (lstat(file.c_str(), &info) != 0 || info.st_uid != geteuid()) return std::nullopt;
  FileVersion any;
  return decode_request(read_if_changed(file, limits::message_bytes, any).value_or(""));
}

void DirectoryChannel::send_answers(int rank, const std::vector<Answer>& answers) {
  replace_private_file(folder_->known_path() / format_text("{}{}", rank, answer_suffix_),
                       encode(answers));
}

std::vector<Answer> DirectoryChannel::receive_answers() {
  std::vector<Answer> answers;
  for (const std::filesystem::path& file : entries_of(folder_->known_path())) {
    if (file.extension() != answer_suffix_) continue;
    try {
      if (const auto bytes = read_if_changed(file, most_snapshot_bytes, seen_[file]))
        std::ranges::move(decode_answers(*bytes), std::back_inserter(answers));
    } catch (const std::runtime_error&) {
      // Its ranks count as not having answered.
    }
  }
  return answers;
}

}  // namespace rankbar::detail

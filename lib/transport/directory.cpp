#include "transport/directory.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rankbar::detail {
namespace {

bool is_of_an_open_job(const std::filesystem::path& path) try {
  FileVersion version;
  const std::string bytes = read_if_changed(path, most_letter_bytes, version).value_or("");
  return bytes.empty() || !is_last(decode_letter(bytes));
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

void Directory::put(const Letter& letter) {
  const std::filesystem::path file = path() / fmt::format("{}{}", letter.report.rank, suffix_);
  try {
    replace_private_file(file, encode(letter));
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        fmt::format(R"(cannot write "{}": {})", file.native(), error.code().message()));
  }
}

Post Directory::collect() {
  const std::filesystem::path folder = path();
  const bool first = !std::exchange(has_collected_, true);
  const double now = first ? time_in(folder.parent_path().parent_path()) : 0;
  Post post;
  if (first && folder_ && is_of_an_open_job(folder_->earlier_letter())) {
    post.problems.emplace_back(
        "two Jobs or pipes of the same name are open at once, so the ranks may mix them up; give "
        "each its own name");
  }
  for (const std::filesystem::path& path : entries_of(folder)) {
    const std::string name = path.filename();
    const bool is_ours = is_name_in_a_run(name);
    if (name.starts_with('.') || (is_ours && !name.ends_with(suffix_))) continue;
    try {
      if (!is_ours) throw std::runtime_error("is not a file of rankbar's");
      const auto bytes = read_if_changed(path, most_letter_bytes, seen_[name]);
      if (!bytes || bytes->empty()) continue;  // an empty one only holds a rank's place
      Delivery delivery{decode_letter(*bytes), std::nullopt};
      if (name != fmt::format("{}{}", delivery.letter.report.rank, suffix_))
        throw std::runtime_error("is another rank's");
      if (first) delivery.age = std::max(0.0, now - seen_[name].modified_at);
      post.deliveries.push_back(std::move(delivery));
    } catch (const std::runtime_error& error) {
      post.problems.push_back(
          fmt::format(R"("{}" is ignored: it {})", path.native(), error.what()));
    }
  }
  return post;
}

}  // namespace rankbar::detail

#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

namespace rankbar::detail {

/// One run's folder, made when it is first needed. Any thread may ask.
class RunFolder {
 public:
  using Choose = std::function<std::filesystem::path()>;

  /// For a run whose name is known.
  explicit RunFolder(const std::filesystem::path& path) : job_(path.parent_path()), path_(path) {}
  /// For one that is picked from the runs in `job`. `choose` is called when it is first needed.
  RunFolder(std::filesystem::path job, Choose choose)
      : job_(std::move(job)), choose_(std::move(choose)) {}

  /// May block. Throws std::runtime_error, and tries again at the next call.
  std::filesystem::path path();
  /// Creates nothing, and is empty until it is known which run this is.
  std::filesystem::path known_path();
  void move_to(const std::filesystem::path& path);

  std::filesystem::path root() const { return job_.parent_path(); }

 private:
  const std::filesystem::path job_;
  const Choose choose_;
  std::mutex mutex_;
  std::filesystem::path path_;
};

}  // namespace rankbar::detail

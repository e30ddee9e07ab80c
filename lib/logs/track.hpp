#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace rankbar::cli {

/// Where a pass stood at one time.
struct Mark {
  double seconds = 0;
  double position = 0;
  std::int64_t count = 0;
  std::optional<double> residual = std::nullopt;  // as a multiple of its target, if it has one

  std::optional<double> absolute_residual(std::optional<double> target) const {
    return residual ? std::optional(*residual * target.value_or(1)) : std::nullopt;
  }
};

/// Marks over the whole of a pass, evenly thinned to use constant memory.
class Track {
 public:
  /// A mark that is no later than the last is dropped. `follows_last` says that nothing was left
  /// out between the two.
  void add(const Mark& mark, bool follows_last = true) {
    if (size_ > 0 && mark.seconds <= last_.seconds) return;
    if (size_ > 0 && follows_last)
      longest_gap_ = std::max(longest_gap_, mark.seconds - last_.seconds);
    last_ = mark;
    if (size_ > 0 && ++since_kept_ < stride_) return;
    since_kept_ = 0;
    if (size_ == kept_.size()) {
      size_ /= 2;
      stride_ *= 2;
      for (std::size_t i = 1; i < size_; ++i) kept_[i] = kept_[2 * i];
    }
    kept_[size_++] = mark;
  }

  void clear() { size_ = since_kept_ = 0, stride_ = 1; }

  /// The first and the last are always among them.
  std::vector<Mark> marks() const {
    std::vector<Mark> all(kept_.begin(), kept_.begin() + static_cast<std::ptrdiff_t>(size_));
    if (since_kept_ > 0) all.push_back(last_);
    return all;
  }

  const Mark* last() const { return size_ > 0 ? &last_ : nullptr; }
  /// Also in the passes before `clear`.
  double longest_gap() const { return longest_gap_; }

 private:
  std::array<Mark, 128> kept_{};
  std::size_t size_ = 0;
  std::size_t stride_ = 1;
  std::size_t since_kept_ = 0;
  Mark last_;
  double longest_gap_ = 0;
};

}  // namespace rankbar::cli

#include "text/hardware_words.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

struct ReadingWords {
  std::string_view name;
  std::string_view title;
  std::string_view unit;  // empty for a fraction, which is shown as a percentage
  double noticeable = 0;
};

ReadingWords words_for(std::string_view name) {
  constexpr std::array<ReadingWords, 6> all{{{"gpu", "GPU", "", 0.2},
                                             {"cpu", "CPU", "", 0.3},
                                             {"read", "reading", "B/s", 1e7},
                                             {"write", "writing", "B/s", 1e7},
                                             {"memory", "memory", "B", 1e9},
                                             {"gpu_memory", "GPU memory", "B", 1e9}}};
  for (const ReadingWords& words : all) {
    if (words.name == name) return words;
  }
  return {name, name, "", HUGE_VAL};
}

}  // namespace

std::string reading_figure(std::string_view name, double value) {
  const std::string_view unit = words_for(name).unit;
  if (unit.empty()) return format_text("{:.0f}%", 100 * value);
  return brief(std::round(value)).append(unit);
}

std::string reading_text(std::string_view name, double value) {
  return format_text("{} {}", words_for(name).title, reading_figure(name, value));
}

bool differs(std::string_view name, double one, double other) {
  const auto [low, high] = std::minmax(one, other);
  return high >= 1.5 * low && high - low >= words_for(name).noticeable;
}

}  // namespace rankbar::detail

#include "output/hardware_text.hpp"

#include <algorithm>

#include "os/format.hpp"
#include "output/phrases.hpp"
#include "text/hardware_words.hpp"

namespace rankbar::detail {
namespace {

/// Whether `value`, one rank's reading, differs noticeably from the mean of the other ranks.
bool stands_apart(std::string_view name, const Reading& reading, double value) {
  if (reading.ranks < 2) return false;
  return differs(name, value, (reading.mean * reading.ranks - value) / (reading.ranks - 1));
}

std::string spread_text(std::string_view name, const Reading& reading) {
  std::string text = reading_text(name, reading.mean);
  const bool lowest = name == "gpu" || reading.mean - reading.min >= reading.max - reading.mean;
  const double value = lowest ? reading.min : reading.max;
  if (!stands_apart(name, reading, value)) return text;
  return format_text("{} ({} on rank {})", text, reading_figure(name, value),
                     lowest ? reading.min_rank : reading.max_rank);
}

}  // namespace

std::string hardware_text(const Status& status) {
  constexpr double busy = 0.6;
  const auto gpu = status.hardware.find("gpu");
  // An idle GPU is expected on a rank that has finished.
  const bool all_at_work = std::ranges::any_of(status.bars, [](const BarStatus& bar) {
    return bar.state == State::running && bar.finished == 0;
  });
  if (gpu == status.hardware.end() || !all_at_work) return "";
  if (gpu->second.mean >= busy && !stands_apart("gpu", gpu->second, gpu->second.min)) return "";

  std::vector<std::string> pieces;
  for (const std::string name : {"gpu", "cpu", "read", "write"}) {
    const auto found = status.hardware.find(name);
    if (found == status.hardware.end()) continue;
    if (name == "gpu" || name == "cpu" || differs(name, found->second.max, 0)) {
      pieces.push_back(spread_text(name, found->second));
    }
  }
  const int ranks = gpu->second.ranks;
  if (ranks < status.ranks)
    pieces.push_back(format_text("GPUs of {} of {} ranks", ranks, status.ranks));
  return joined(pieces, ", ");
}

}  // namespace rankbar::detail

#include "status/epochs.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

namespace rankbar::detail {

namespace {

struct Epochs {
  double present = 0;
  double last = 0;
};

/// From "Epoch 1/4", "epoch: [1/4]" or "Epoch 1 of 4".
std::optional<Epochs> epochs_in(const std::string& title) {
  const std::size_t word =
      std::min({title.find("Epoch"), title.find("epoch"), title.find("EPOCH")});
  const std::size_t number =
      word == std::string::npos ? word : title.find_first_not_of("s :=[(#", word + 5);
  if (number == std::string::npos) return std::nullopt;
  for (const char* format : {"%9u /%9u", "%9u of%9u"}) {
    unsigned present = 0;
    unsigned last = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): nine digits fit
    if (std::sscanf(&title[number], format, &present, &last) == 2 && present < last)
      return Epochs{present + 0.0, last + 0.0};
  }
  return std::nullopt;
}

}  // namespace

void add_eta_of_all_epochs(Status& status) {
  for (const BarStatus& bar : status.bars) {
    const auto epochs = bar.eta && bar.fraction > 0
                            ? epochs_in(bar.label.empty() ? bar.name : bar.label)
                            : std::nullopt;
    if (!epochs) continue;
    // What lies between two epochs, such as a validation, shows only once there have been two.
    const double eta = bar.eta.value_or(0);
    const double own = *bar.fraction < 0.5 ? eta / (1 - *bar.fraction) : bar.elapsed + eta;
    const bool has_whole_ones = bar.previous && bar.pass > 1;
    const double mean_so_far =
        has_whole_ones ? (status.elapsed - bar.elapsed) / static_cast<double>(bar.pass - 1) : own;
    const double length = has_whole_ones ? (own + bar.previous->elapsed) / 2 : own;
    const double later = epochs->last - epochs->present;
    const double between = std::clamp(mean_so_far - length, 0.0, length);
    const double low = bar.eta_low.value_or(eta);
    const double high = bar.eta_high.value_or(eta);
    status.eta = eta + later * (length + between / 2);
    status.eta_low = low + later * std::max(length / 2, 0.97 * length - (eta - low));
    status.eta_high = high + later * (length + high - eta +
                                      (has_whole_ones ? between + 0.03 * length : length / 4));
    return;
  }
}

}  // namespace rankbar::detail

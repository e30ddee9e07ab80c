#include "output/eta_text.hpp"

#include "status/wording.hpp"

namespace rankbar::detail {

EtaText EtaWriter::write(const BarStatus& bar) {
  if (!bar.eta) return {};
  EtaText text{duration_text(*bar.eta), ""};
  if (!bar.eta_low || !bar.eta_high) return text;
  const std::string low = duration_text(*bar.eta_low);
  const std::string high = duration_text(*bar.eta_high);
  if (low != high) text.range = low + "-" + high;
  return text;
}

}  // namespace rankbar::detail

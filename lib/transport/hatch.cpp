#include "transport/hatch.hpp"

#include <array>
#include <bit>

namespace rankbar::detail {

void put_out(Tray& tray, Tray::Word turn, const Load& load) {
  const auto write = [](Tray::Word& word, Tray::Word value) {
    std::atomic_ref(word).store(value, std::memory_order_release);
  };
  const auto words = std::bit_cast<std::array<Tray::Word, Tray::load_words>>(load);
  const Tray::Word version = read_word(tray.version);
  write(tray.version, version + 1);
  write(tray.turn, turn);
  for (std::size_t i = 0; i < words.size(); ++i) write(tray.out[i], words[i]);
  write(tray.version, version + 2);
}

std::optional<Load> take_in(Tray& tray, Tray::Word turn) {
  if (turn == 0 || read_word(tray.delivered) != turn) return std::nullopt;
  return std::bit_cast<Load>(tray.in);
}

}  // namespace rankbar::detail

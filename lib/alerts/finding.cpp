#include "alerts/finding.hpp"

#include <algorithm>
#include <utility>

#include "text/wording.hpp"

namespace rankbar::detail {

std::string Evidence::name_of(Key key) const {
  const auto label = labels.find(key);
  return in_quotes(label == labels.end() ? "" : label->second.text);
}

bool names_a_wait(std::string_view phase) {
  constexpr std::string_view waiting_words =
      " wait waiting waitall sync synchronize synchronise barrier idle comm comms communicate"
      " communication exchange halo reduce allreduce gather allgather scatter alltoall bcast"
      " broadcast recv receive collective ";
  // Whole words, since "forecast" and "commit" are work.
  std::string word = " ";
  for (const char character : std::string(phase) + " ") {
    const bool upper = character >= 'A' && character <= 'Z';
    if (upper || (character >= 'a' && character <= 'z')) {
      word += upper ? static_cast<char>(character - 'A' + 'a') : character;
    } else if (waiting_words.find(std::exchange(word, " ") + " ") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace rankbar::detail

#include "alerts/finding.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "text/wording.hpp"

namespace rankbar::detail {

std::string Evidence::name_of(Key key) const {
  const auto label = labels.find(key);
  return in_quotes(label == labels.end() ? "" : label->second.text);
}

bool Evidence::is_waiting_phase(Key key) const {
  constexpr std::string_view waiting_words =
      " wait waiting waitall sync synchronize synchronise barrier idle comm comms communicate"
      " communication exchange halo reduce allreduce gather allgather scatter alltoall bcast"
      " broadcast recv receive collective ";
  // Whole words, since "forecast" and "commit" are work.
  std::string word = " ";
  for (const char character : name_of(key)) {  // which ends in a quote
    const bool upper = character >= 'A' && character <= 'Z';
    if (upper || (character >= 'a' && character <= 'z')) {
      word += upper ? static_cast<char>(character - 'A' + 'a') : character;
    } else if (waiting_words.find(std::exchange(word, " ") + " ") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::vector<int> ranks_in(const RankSpan& span, Count count) {
  constexpr Count most_named = 64;
  if (*span.last - *span.first + 1 != count) return span.ends();
  std::vector<int> ranks(static_cast<std::size_t>(std::min(count, most_named)));
  std::iota(ranks.begin(), ranks.end(), static_cast<int>(*span.first));
  return ranks;
}

}  // namespace rankbar::detail

#include "rounds/stream/staging_access.hpp"

#include <array>
#include <bit>

namespace rankbar::detail {

void stage_input(StagingBuffer& staging, StagingBuffer::Word turn, const PackedRecord& packed) {
  const auto write = [](StagingBuffer::Word& word, StagingBuffer::Word value) {
    std::atomic_ref(word).store(value, std::memory_order_release);
  };
  const auto words =
      std::bit_cast<std::array<StagingBuffer::Word, StagingBuffer::packed_words>>(packed);
  const StagingBuffer::Word version = read_word(staging.version);
  write(staging.version, version + 1);
  write(staging.turn, turn);
  for (std::size_t i = 0; i < words.size(); ++i) write(staging.out[i], words[i]);
  write(staging.version, version + 2);
}

std::optional<PackedRecord> read_result(StagingBuffer& staging, StagingBuffer::Word turn) {
  if (turn == 0 || read_word(staging.delivered) != turn) return std::nullopt;
  return std::bit_cast<PackedRecord>(staging.in);
}

}  // namespace rankbar::detail

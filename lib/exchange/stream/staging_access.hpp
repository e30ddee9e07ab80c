#pragma once

// The host's side of a StagingBuffer.

#include <atomic>
#include <optional>

#include "exchange/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// What the GPU wrote before this word is then there too.
inline StagingBuffer::Word read_word(StagingBuffer::Word& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

/// Takes the place of the PackedRecord that was out. One thread at a time.
void stage_input(StagingBuffer& staging, StagingBuffer::Word turn, const PackedRecord& load);

/// All ranks' Loads of that turn, reduced, once they have come.
std::optional<PackedRecord> read_result(StagingBuffer& staging, StagingBuffer::Word turn);

}  // namespace rankbar::detail

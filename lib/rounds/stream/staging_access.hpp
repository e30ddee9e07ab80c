#pragma once

// The host's side of a StagingBuffer.

#include <atomic>
#include <optional>

#include "rounds/stream/staging_buffer.hpp"

namespace rankbar::detail {

/// An acquire load: whatever the GPU wrote before this word is visible afterwards.
inline StagingBuffer::Word read_word(StagingBuffer::Word& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

/// Replaces the PackedRecord that the GPU will read next. One thread at a time.
void stage_input(StagingBuffer& staging, StagingBuffer::Word turn, const PackedRecord& packed);

/// The reduction of all ranks' PackedRecords for that turn, if it has arrived.
std::optional<PackedRecord> read_result(StagingBuffer& staging, StagingBuffer::Word turn);

}  // namespace rankbar::detail

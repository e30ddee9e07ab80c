#pragma once

// Kernels include this, so it is plain C++17.

#include "record/packed_record.hpp"

namespace rankbar::detail {

/// Host memory through which rankbar's thread and a GPU pass PackedRecords, with no call between
/// them. The GPU takes what lies there when it gets to an exchange, however long ago that was
/// enqueued.
///
/// Loads are numbered by turns. An exchange is delivered only if all ranks had the same turn out,
/// and that turn had not been delivered. All ranks judge that alike, and none can be out of step by
/// more than one, so `in` is never overwritten before it has been read.
struct StagingBuffer {
  using Word = unsigned long long;
  static constexpr int packed_words = sizeof(PackedRecord) / sizeof(Word);

  // The host writes these, and the GPU reads them.
  Word version;  // odd while the next two are being written
  Word turn;     // from 1
  Word out[packed_words];

  // The GPU writes these, and the host reads them.
  alignas(128) Word in[packed_words];
  Word delivered;  // the turn that `in` holds; written after it
  Word begun;      // exchanges
  Word ended;
  Word period;  // the highest wish in the latest vote
  Word vote;    // its number; written after `period`
};

/// This rank's part in a vote on the steps between exchanges. Number 0 is for none.
struct PeriodProposal {
  StagingBuffer::Word vote = 0;
  StagingBuffer::Word proposed_period = 0;
};

}  // namespace rankbar::detail

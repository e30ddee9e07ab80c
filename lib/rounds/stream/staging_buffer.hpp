#pragma once

// Kernels include this, so it is plain C++17.

#include "record/packed_record.hpp"

namespace rankbar::detail {

/// Host memory through which rankbar's thread and a GPU pass PackedRecords, with no CUDA call. The
/// GPU reads the contents when it executes an exchange, however long ago that was enqueued.
///
/// Each staged record has a sequence number, its turn. A result is delivered only if all ranks
/// staged the same turn, and it was not delivered before. All ranks decide that alike, and none can
/// be more than one turn ahead, so `in` is never overwritten before it has been read.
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
  Word begun;      // how many exchanges have begun, and ended
  Word ended;
  Word missed_ranks;  // 1 once an exchange has ended without all ranks' parts
  Word period;        // the longest period proposed in the latest vote
  Word vote;          // that vote's number; written after `period`
};

/// This rank's proposal for the number of steps between exchanges. `vote` is 0 if there is none.
struct PeriodProposal {
  StagingBuffer::Word vote = 0;
  StagingBuffer::Word proposed_period = 0;
};

}  // namespace rankbar::detail

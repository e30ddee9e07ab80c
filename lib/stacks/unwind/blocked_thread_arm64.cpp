#include "stacks/unwind/blocked_thread.hpp"

#ifdef __aarch64__

namespace rankbar::detail {
namespace {

/// Where the call before a return address has gone: 0 if by way of a register, and nothing if the
/// instruction is no call.
std::optional<Dwarf_Addr> target_of_call(Dwarf_Addr return_address, const Modules& modules) {
  const std::string_view code = modules.code_at(return_address - 4);
  if (return_address % 4 != 0 || code.size() < 4) return std::nullopt;
  const auto instruction = ByteReader{code}.take<std::uint32_t>();
  if ((instruction & 0xFC000000) == 0x94000000) {  // bl, with a signed count of instructions
    const std::int64_t distance = static_cast<std::int32_t>(instruction << 6) >> 4;
    return return_address - 4 + static_cast<Dwarf_Addr>(distance);
  }
  if ((instruction & 0xFFFFFC1F) == 0xD63F0000) return 0;  // blr
  return std::nullopt;
}

/// Each function that makes calls stores a frame record: the address of its caller's record, and
/// then its own return address. This gives the callers of the function whose record is at `record`.
Walk follow_records(Dwarf_Addr record, const Walker& walker, const Modules& modules) {
  Walk walk;
  while (walk.places.size() < Walk::most_calls) {
    const std::optional<Dwarf_Word> next = walker.word_at(record);
    const std::optional<Dwarf_Word> return_address = walker.word_at(record + 8);
    if (!next || !return_address || !target_of_call(*return_address, modules)) break;
    walk.places.push_back({*return_address - 1});
    if (*next <= record) break;
    record = *next;
  }
  return walk;
}

}  // namespace

// A function that makes no calls, such as `syscall`, keeps its return address in a register. The
// first record on the stack is then that of its caller, in which the line cannot be known.
Walk complete_blocked_walk(const Walk& start, Walker& walker, const Modules& modules) {
  for (Dwarf_Addr record = start.read_up_to; walker.word_at(record + 8); record += 8) {
    const Walk rest = follow_records(record, walker, modules);
    if (!walker.is_complete(rest) && rest.places.size() < Walk::most_calls) continue;
    const Dwarf_Addr owner = target_of_call(rest.places[0].address + 1, modules).value_or(0);
    const auto last = modules.symbol_at(start.places.back().address);
    Walk walk = start;
    // A call into another library goes to a stub, which has no symbol.
    if (!last || last->start != owner)
      walk.places.push_back({modules.symbol_at(owner) ? owner : 0, false});
    walk.places.insert(walk.places.end(), rest.places.begin(), rest.places.end());
    return walk;
  }
  return start;
}

}  // namespace rankbar::detail

#endif

#include "stacks/unwind/blocked_thread.hpp"

#ifdef __x86_64__

namespace rankbar::detail {
namespace {

/// What a function's first instructions put on the stack below its frame pointer.
Dwarf_Word size_of_locals(std::string_view code) {
  Dwarf_Word size = 0;
  const auto skip = [&](std::string_view bytes) {
    const bool is_there = code.starts_with(bytes);
    if (is_there) code.remove_prefix(bytes.size());
    return is_there;
  };
  skip("\xf3\x0f\x1e\xfa");                                     // endbr64
  if (!skip("\x55\x48\x89\xe5") || code.size() < 32) return 0;  // push rbp; mov rbp, rsp
  while (skip("\x41\x57") || skip("\x41\x56") || skip("\x41\x55") || skip("\x41\x54") ||
         skip("\x53"))
    size += 8;  // push r15 to r12, or rbx
  if (skip("\x48\x83\xec")) return size + ByteReader{code}.take<std::uint8_t>();  // sub rsp, n
  if (skip("\x48\x81\xec")) return size + ByteReader{code}.take<std::uint32_t>();
  return size + (skip("\x48\x83\xc4\x80") ? 128 : 0);  // add rsp, -128
}

/// Zero unless the instruction is a direct call.
Dwarf_Addr target_of(std::string_view instruction, Dwarf_Addr next) {
  ByteReader in{instruction};
  return in.take<std::uint8_t>() == 0xe8 ? next + static_cast<Dwarf_Addr>(in.take<std::int32_t>())
                                         : 0;
}

}  // namespace

// A function may need the frame pointer to find its caller. That then points at the word below the
// function's return address, so that is sought.
Walk complete_blocked_walk(const Walk& start, Walker& walker, const Modules& modules) {
  const auto function = modules.symbol_at(start.places.back().address);
  if (!function) return start;
  const Dwarf_Addr lowest = start.read_up_to + size_of_locals(modules.code_at(function->start));
  for (Dwarf_Addr guess = lowest; const auto return_address = walker.word_at(guess + 8);
       guess += 8) {
    // Arrays of a varying size may lie between, with return addresses of earlier calls in them.
    const std::string_view call = modules.code_at(*return_address - 5);
    if (call.size() < 5 || (guess != lowest && target_of(call, *return_address) != function->start))
      continue;
    if (Walk walk = walker.walk(guess);
        walker.is_complete(walk) || walk.places.size() == Walk::most_calls)
      return walk;
  }
  return start;
}

}  // namespace rankbar::detail

#endif

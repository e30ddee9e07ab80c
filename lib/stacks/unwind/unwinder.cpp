#include "stacks/unwind/unwinder.hpp"

#include "stacks/unwind/blocked_thread.hpp"

namespace rankbar::detail {
namespace {

constexpr std::size_t most_frames = 150;  // these fit into what `output_of` reads

Walk walk_of(const ThreadCopy::State& state, Walker& walker, const Modules& modules) {
  if (state.is_call_site) return {{{state.registers[registers::program_counter] - 1}}};
  Walk walk = walker.walk();
  if (walk.places.empty() || walk.places.size() == Walk::most_calls || walker.is_complete(walk))
    return walk;
  if (state.is_blocked) return complete_blocked_walk(walk, walker, modules);
  // On ARM64, the stubs through which one library calls another have no rules for unwinding.
  if (registers::return_address != registers::program_counter &&
      !modules.symbol_at(walk.places[0].address)) {
    if (Walk from_caller = walker.walk_from_caller(); walker.is_complete(from_caller))
      return from_caller;
  }
  return walk;
}

}  // namespace

NativeStack stack_of(const ThreadCopy& copy, KnownFrames& known) {
  const Modules modules(copy.state.process);
  Walker walker(copy, modules);
  const Walk walk = walk_of(copy.state, walker, modules);
  NativeStack stack{{}, walker.is_complete(walk)};
  for (const auto [address, is_exact] : walk.places) {
    if (!is_exact && address == 0) {
      stack.frames.push_back({{"(unknown function)", "", 0}, "", false});
      continue;
    }
    const bool with_lines = copy.state.wants_lines && is_exact;
    const auto [file, offset] = modules.place_of(address);
    const auto [frames, is_new] = known.try_emplace({file, offset, with_lines});
    if (is_new) frames->second = modules.frames_at(address, with_lines);
    stack.frames.insert(stack.frames.end(), frames->second.begin(), frames->second.end());
    if (stack.frames.size() <= most_frames) continue;
    stack.frames.resize(most_frames);
    stack.is_complete = false;
    break;
  }
  return stack;
}

}  // namespace rankbar::detail

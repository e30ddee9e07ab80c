#include "stacks/unwind/unwinder.hpp"

#include "stacks/unwind/blocked_thread.hpp"

namespace rankbar::detail {
namespace {

constexpr std::size_t most_frames = 150;  // these fit into what `output_of` reads

Walk walk_of(const ThreadCopy::State& state, Walker& walker, const Modules& modules) {
  if (state.is_call_site) return {{{state.registers[registers::program_counter] - 1}}};
  // A stub has no name, so the stack starts at its caller.
  const bool is_in_stub =
      !state.is_blocked && modules.is_in_stub(state.registers[registers::program_counter]);
#ifdef __aarch64__  // its linker writes no rules for unwinding a stub
  if (is_in_stub) return walker.walk_from_caller();
#endif
  Walk walk = walker.walk();
  if (is_in_stub && walk.places.size() > 1) walk.places.erase(walk.places.begin());
  const bool has_ended_early =
      !walk.places.empty() && walk.places.size() < Walk::most_calls && !walker.is_complete(walk);
  return state.is_blocked && has_ended_early ? complete_blocked_walk(walk, walker, modules) : walk;
}

}  // namespace

NativeStack stack_of(const ThreadCopy& copy, KnownFrames& known) {
  const Modules modules(copy.state.process);
  if (copy.state.wants_python) return {{}, false, modules.python_symbols()};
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

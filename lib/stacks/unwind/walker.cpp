#include "stacks/unwind/walker.hpp"

#include <algorithm>

namespace rankbar::detail {
namespace {

/// ARM64 may sign a return address, in the bits that no address of a program uses.
Dwarf_Word without_signature(Dwarf_Word address) {
#ifdef __aarch64__
  address &= (Dwarf_Word{1} << 48) - 1;
#endif
  return address;
}

int add_place(Dwfl_Frame* frame, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  Dwarf_Addr address = 0;
  bool is_running_here = false;  // or else it is a return address, which is past the call
  if (!dwfl_frame_pc(frame, &address, &is_running_here)) return DWARF_CB_ABORT;
  walk.places.push_back({is_running_here ? address : address - 1});
  return walk.places.size() < Walk::most_calls ? DWARF_CB_OK : DWARF_CB_ABORT;
}

pid_t no_next_thread(Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; }

bool the_thread(Dwfl* /*dwfl*/, pid_t /*id*/, void* self, void** thread) {
  *thread = self;
  return true;
}

}  // namespace

Walker::Walker(const ThreadCopy& copy, const Modules& modules) : copy_(copy), modules_(modules) {
  static const Dwfl_Thread_Callbacks callbacks{no_next_thread, the_thread, read_word,
                                               set_registers,  nullptr,    nullptr};
  if (!dwfl_attach_state(modules.dwfl(), nullptr, copy.state.process, &callbacks, this))
    throw std::runtime_error(dwfl_errmsg(-1));
}

Walk Walker::walk(std::optional<Dwarf_Word> frame_pointer) {
  frame_pointer_ = frame_pointer;
  read_up_to_ = copy_.state.registers[registers::stack_pointer];
  Walk result;
  dwfl_getthread_frames(modules_.dwfl(), copy_.state.process, add_place, &result);
  result.read_up_to = read_up_to_;
  return result;
}

bool Walker::is_complete(const Walk& walk) const {
  return !walk.places.empty() && modules_.is_outermost(walk.places.back().address);
}

std::optional<Dwarf_Word> Walker::word_at(Dwarf_Addr address) const {
  const Dwarf_Addr offset = address - copy_.state.registers[registers::stack_pointer];
  if (offset >= copy_.stack.size() || copy_.stack.size() - offset < 8) return std::nullopt;
  return without_signature(
      ByteReader{std::string_view(copy_.stack).substr(offset)}.take<Dwarf_Word>());
}

bool Walker::read_word(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
  Walker& self = *static_cast<Walker*>(argument);
  const std::optional<Dwarf_Word> found = self.word_at(address);
  *word = found.value_or(0);
  if (found) self.read_up_to_ = std::max(self.read_up_to_, address + 8);
  return found.has_value();
}

bool Walker::set_registers(Dwfl_Thread* thread, void* argument) {
  const Walker& self = *static_cast<Walker*>(argument);
  const ThreadCopy::State& state = self.copy_.state;
  const auto set = [thread](std::size_t number, Dwarf_Word value) {
    value = without_signature(value);
    dwfl_thread_state_registers(thread, static_cast<int>(number), 1, &value);
  };
  for (std::size_t number = 0; number < registers::program_counter; ++number) {
    if (!state.is_blocked || number == registers::stack_pointer)
      set(number, state.registers[number]);
  }
  if (self.frame_pointer_) set(registers::frame_pointer, *self.frame_pointer_);
  const Dwarf_Word program_counter = state.registers[registers::program_counter];
  // On x86-64, the rules for code such as the PLT's read it as a register.
  if (registers::return_address == registers::program_counter)
    set(registers::program_counter, program_counter);
  dwfl_thread_state_register_pc(thread, program_counter);
  return true;
}

}  // namespace rankbar::detail

#include "stacks/unwind/unwinder.hpp"

#include "stacks/unwind/modules.hpp"

namespace rankbar::detail {
namespace {

constexpr std::size_t most_calls = 10'000;
constexpr std::size_t most_frames = 150;  // these fit into what `output_of` reads

struct Walk {
  std::vector<Dwarf_Addr> addresses;  // inside the instruction that each function is at
  Dwarf_Word last_stack_pointer = 0;
  bool knows_last_frame_pointer = false;
};

class Unwinder {
 public:
  Unwinder(const ThreadCopy& copy, const Modules& modules) : copy_(copy), modules_(modules) {
    static const Dwfl_Thread_Callbacks callbacks{no_next_thread, the_thread, read_word,
                                                 set_registers,  nullptr,    nullptr};
    if (!dwfl_attach_state(modules.dwfl(), nullptr, copy.state.process, &callbacks, this))
      throw std::runtime_error(dwfl_errmsg(-1));
  }

  bool is_complete(const Walk& walk) const {
    return !walk.addresses.empty() && modules_.is_outermost(walk.addresses.back());
  }

  /// Of a blocked thread Linux does not show the frame pointer, and a function may need it to find
  /// its caller. It then points at the word below the function's return address, so that is sought.
  Walk unwind() {
    Walk first = walk();
    if (first.addresses.empty() || first.knows_last_frame_pointer || is_complete(first))
      return first;
    const auto function = modules_.symbol_at(first.addresses.back());
    if (!function) return first;
    const Dwarf_Addr lowest =
        first.last_stack_pointer + size_of_locals(modules_.code_at(function->start));
    for (Dwarf_Addr guess = lowest; const auto return_address = word_at(guess + 8); guess += 8) {
      // Arrays of a varying size may lie between, with return addresses of earlier calls in them.
      const std::string_view call = modules_.code_at(*return_address - 5);
      if (call.size() < 5 ||
          (guess != lowest && target_of(call, *return_address) != function->start))
        continue;
      frame_pointer_ = guess;
      if (Walk second = walk(); is_complete(second) || second.addresses.size() == most_calls)
        return second;
    }
    return first;
  }

 private:
  /// What a function's first instructions put on the stack below its frame pointer.
  static Dwarf_Word size_of_locals(std::string_view code) {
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
  static Dwarf_Addr target_of(std::string_view instruction, Dwarf_Addr next) {
    ByteReader in{instruction};
    return in.take<std::uint8_t>() == 0xe8 ? next + static_cast<Dwarf_Addr>(in.take<std::int32_t>())
                                           : 0;
  }

  std::optional<Dwarf_Word> word_at(Dwarf_Addr address) const {
    const Dwarf_Addr offset = address - copy_.state.registers[ThreadCopy::stack_pointer];
    if (offset >= copy_.stack.size() || copy_.stack.size() - offset < 8) return std::nullopt;
    return ByteReader{std::string_view(copy_.stack).substr(offset)}.take<Dwarf_Word>();
  }

  Walk walk() const {
    Walk result;
    dwfl_getthread_frames(modules_.dwfl(), copy_.state.process, add_frame, &result);
    return result;
  }

  static int add_frame(Dwfl_Frame* frame, void* argument) {
    Walk& walk = *static_cast<Walk*>(argument);
    Dwarf_Addr address = 0;
    Dwarf_Word unused = 0;
    bool is_exact = false;  // or else it is a return address, which is past the call
    if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
    walk.addresses.push_back(is_exact ? address : address - 1);
    dwfl_frame_reg(frame, ThreadCopy::stack_pointer, &walk.last_stack_pointer);
    walk.knows_last_frame_pointer = dwfl_frame_reg(frame, ThreadCopy::frame_pointer, &unused) == 0;
    return walk.addresses.size() < most_calls ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  static pid_t no_next_thread(Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; }
  static bool the_thread(Dwfl* /*dwfl*/, pid_t /*id*/, void* self, void** thread) {
    *thread = self;
    return true;
  }
  static bool read_word(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const auto found = static_cast<Unwinder*>(self)->word_at(address);
    *word = found.value_or(0);
    return found.has_value();
  }
  static bool set_registers(Dwfl_Thread* thread, void* argument) {
    const Unwinder& self = *static_cast<Unwinder*>(argument);
    const ThreadCopy::State& state = self.copy_.state;
    for (std::size_t number = 0; number < state.registers.size(); ++number) {
      if (!state.is_blocked || number == ThreadCopy::stack_pointer ||
          number == ThreadCopy::program_counter)
        dwfl_thread_state_registers(thread, static_cast<int>(number), 1, &state.registers[number]);
    }
    return !self.frame_pointer_ ||
           dwfl_thread_state_registers(thread, ThreadCopy::frame_pointer, 1, &*self.frame_pointer_);
  }

  const ThreadCopy& copy_;
  const Modules& modules_;
  std::optional<Dwarf_Word> frame_pointer_;
};

}  // namespace

NativeStack stack_of(const ThreadCopy& copy, KnownFrames& known) {
  const Modules modules(copy.state.process);
  Unwinder unwinder(copy, modules);
  const Walk walk = copy.state.is_call_site
                        ? Walk{{copy.state.registers[ThreadCopy::program_counter] - 1}}
                        : unwinder.unwind();
  NativeStack stack{{}, unwinder.is_complete(walk)};
  for (const Dwarf_Addr address : walk.addresses) {
    const auto [file, offset] = modules.place_of(address);
    const auto [frames, is_new] = known.try_emplace({file, offset, copy.state.wants_lines});
    if (is_new) frames->second = modules.frames_at(address, copy.state.wants_lines);
    stack.frames.insert(stack.frames.end(), frames->second.begin(), frames->second.end());
    if (stack.frames.size() <= most_frames) continue;
    stack.frames.resize(most_frames);
    stack.is_complete = false;
    break;
  }
  return stack;
}

}  // namespace rankbar::detail

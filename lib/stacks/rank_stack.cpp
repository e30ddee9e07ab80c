#include "stacks/rank_stack.hpp"

#include <algorithm>
#include <initializer_list>

#include "record/limits.hpp"

namespace rankbar::detail {
namespace {

using NativeFrames = std::vector<NativeFrame>;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

bool has_mpi_name(const NativeFrame& each) {
  return starts_with_any(each.frame.function, {"MPI_", "PMPI_"});
}

bool is_in_mpi(const NativeFrame& each) {
  return has_mpi_name(each) ||
         starts_with_any(each.module, {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx",
                                       "librankbar_sampling"});
}

bool is_in_libc(const NativeFrame& each) {
  return starts_with_any(
      each.module, {"libc.so", "libc-", "libm.so", "libm-", "libpthread", "ld-linux", "vdso"});
}

bool is_ours(const NativeFrame& each) {
  return (each.module.starts_with("librankbar") && !is_in_mpi(each)) ||
         starts_with_any(each.frame.function, {"rankbar::", "rankbar_", "__rankbar_MOD_"});
}

bool is_in_interpreter(const NativeFrame& each) { return is_name_of_python(each.module); }

constexpr std::string_view torch_distributed = "c10d::";

/// What only passes a call from Python on.
bool is_glue(const NativeFrame& each) {
  return each.module.find(".cpython-") != std::string::npos ||
         each.module.find(".abi3.") != std::string::npos ||
         starts_with_any(each.module, {"libffi", "libtorch_python", "libstdc++"});
}

/// Keeps one frame for the call that the program has made into MPI or the C library.
void drop_inner_frames(NativeFrames& frames) {
  const auto outside_mpi = std::ranges::find_if(frames.rbegin(), frames.rend(), is_in_mpi).base();
  if (outside_mpi == frames.begin()) {
    const auto outside_libc = std::ranges::find_if_not(frames, is_in_libc);
    if (outside_libc != frames.begin()) frames.erase(frames.begin(), outside_libc - 1);
    return;
  }
  // Fortran's binding has a name of its own, and calls C's.
  const auto named = std::find_if(std::reverse_iterator(outside_mpi), frames.rend(), has_mpi_name);
  std::string name = (named != frames.rend() ? *named : outside_mpi[-1]).frame.function;
  if (name.starts_with("PMPI_")) name.erase(0, 1);
  if (named == frames.rend() && !outside_mpi[-1].has_name) name = "MPI";
  frames.erase(frames.begin() + 1, outside_mpi);
  frames.front() = {{name, "", 0}, "libmpi."};
}

/// What rankbar calls goes with it, unless it is the program's own code, such as an iterator.
void drop_own_frames(NativeFrames& frames) {
  const auto in_library =
      std::ranges::find_if(frames.rbegin(), frames.rend(), [](const NativeFrame& each) {
        return is_ours(each) && each.module.starts_with("librankbar");
      });
  frames.erase(frames.begin(), in_library.base());
  std::erase_if(frames, is_ours);
}

/// Returns whether the stack reaches `main`.
bool drop_outer_frames(NativeFrames& frames) {
  const auto main = std::ranges::find(frames.rbegin(), frames.rend(), "main",
                                      [](const NativeFrame& each) { return each.frame.function; });
  const bool reaches_main = main != frames.rend();
  if (reaches_main) frames.erase(main.base(), frames.end());
  // In a stripped program, the entry point has no name either.
  if (frames.size() > 2 && frames.end()[-2].frame.function == "__libc_start_main")
    frames.pop_back();
  while (frames.size() > 1 && is_in_libc(frames.back())) frames.pop_back();
  return reaches_main;
}

/// The innermost few of the calls that the interpreter has made. Of torch's distributed layer, as
/// of MPI, only the call into it is kept.
std::vector<StackFrame> calls_from_python(NativeFrames frames) {
  constexpr std::size_t most = 5;
  frames.erase(std::ranges::find_if(frames, is_in_interpreter), frames.end());
  const auto into_torch = std::find_if(frames.rbegin(), frames.rend(), [](const NativeFrame& each) {
    return each.frame.function.starts_with(torch_distributed);
  });
  if (into_torch != frames.rend()) return {into_torch->frame};
  std::vector<StackFrame> calls;
  for (const NativeFrame& each : frames) {
    if (each.has_name && (&each == frames.data() || !is_glue(each))) calls.push_back(each.frame);
  }
  if (calls.size() > most) {
    calls.resize(most);
    calls.back() = {"...", "", 0};
  }
  return calls;
}

void limit_depth(RankStack& stack, bool is_complete) {
  if (is_complete && stack.frames.size() <= limits::stack_frames) return;
  stack.frames.resize(std::min(stack.frames.size(), limits::stack_frames));
  stack.add_note("the outer frames are missing");
}

}  // namespace

void RankStack::add_note(std::string_view more) {
  if (!note.empty()) note += "; ";
  note += more;
}

bool RankStack::is_whole() const {
  return !frames.empty() && note.find("frames") == std::string::npos;
}

RankStack shown_stack(const NativeStack& native) {
  NativeFrames frames = native.frames;
  const bool reaches_main = drop_outer_frames(frames);
  drop_own_frames(frames);
  drop_inner_frames(frames);
  RankStack stack;
  for (NativeFrame& each : frames) stack.frames.push_back(each.frame);
  const auto unnamed = std::ranges::find_if(
      frames.rbegin(), frames.rend(),
      [](const NativeFrame& each) { return !each.has_name && !is_in_libc(each); });
  if (unnamed != frames.rend()) stack.add_note(unnamed->module + " is stripped of its symbols");
  limit_depth(stack, native.is_complete || reaches_main);
  return stack;
}

RankStack shown_stack(const NativeStack& native, bool has_stayed, std::vector<StackFrame> python) {
  NativeFrames frames = native.frames;
  const bool is_in_rankbar =
      std::any_of(frames.begin(), std::ranges::find_if(frames, is_in_interpreter), is_ours);
  drop_inner_frames(frames);
  RankStack stack{std::move(python), ""};
  if (!frames.empty() && !is_in_rankbar && (has_stayed || is_in_mpi(frames[0]))) {
    const std::vector<StackFrame> calls = calls_from_python(frames);
    stack.frames.insert(stack.frames.begin(), calls.begin(), calls.end());
    // The call in which it waits for other ranks may be among those.
    if (!native.is_complete && std::ranges::none_of(frames, is_in_interpreter) &&
        !is_in_mpi(frames[0]) && !is_in_torch_call(stack))
      stack.add_note("some native frames are missing");
  }
  limit_depth(stack, true);
  return stack;
}

bool is_in_torch_call(const RankStack& stack) {
  return !stack.frames.empty() && stack.frames[0].function.starts_with(torch_distributed);
}

std::string encode(const RankStack& stack) {
  ByteWriter out;
  out.put_text(stack.note);
  for (const StackFrame& frame : stack.frames) put_frame(out, frame);
  return out.bytes;
}

RankStack decode_stack(std::string_view bytes) {
  ByteReader in{bytes};
  RankStack stack{{}, in.take_text()};
  while (!in.rest.empty()) stack.frames.push_back(take_frame(in));
  return stack;
}

}  // namespace rankbar::detail

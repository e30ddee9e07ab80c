#include "stacks/python_process.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "os/format.hpp"
#include "record/bytes.hpp"
#include "stacks/python_lines.hpp"

namespace rankbar::detail {

/// Offsets in the structs of one version of CPython, on 64-bit machines.
struct PythonLayout {
  unsigned minor;
  /// From 3.13 on, these two are where `_PyRuntime` itself states the offsets.
  unsigned runtime_interpreters, interpreter_threads;
  unsigned thread_frame;
  unsigned frame_caller, frame_code, frame_instruction, frame_owner;
  unsigned code_file, code_name, code_first_line, code_lines, code_instructions;
  unsigned ascii_characters, other_characters;
};

namespace {

// clang-format off
constexpr std::array<PythonLayout, 5> python_layouts{{
    {10, 32, 8,  24, 24, 32, 96, 0,  104, 112, 40, 120, 0,   48, 72},
    {11, 40, 16, 56, 48, 32, 56, 69, 112, 120, 72, 136, 184, 48, 72},
    {12, 40, 72, 56, 8,  0,  56, 70, 112, 120, 68, 136, 192, 40, 56},
    {13, 40, 72, 72, 8,  0,  56, 70, 112, 120, 68, 136, 200, 40, 56},
    {14, 40, 72, 72, 8,  0,  56, 74, 112, 120, 68, 136, 208, 40, 56},
}};
// clang-format on

// These are the same in all those versions.
constexpr unsigned object_type = 8;
constexpr unsigned object_length = 16;
constexpr unsigned bytes_content = 32;
constexpr unsigned text_flags = 32;
constexpr unsigned thread_older = 8;
constexpr unsigned runtime_is_free_threaded = 16;  // from 3.13 on

constexpr std::size_t most_list_entries = 10'000;  // a list that changes meanwhile may form a ring

[[noreturn]] void throw_changed() { throw std::runtime_error("its memory has changed"); }

}  // namespace

std::string PythonProcess::bytes_at(std::uint64_t address, std::uint64_t size) const {
  constexpr std::uint64_t most_bytes = 4 << 20;
  if (size > most_bytes) throw_changed();
  std::string bytes(size, '\0');
  if (pread(memory_.descriptor(), bytes.data(), size, static_cast<off_t>(address)) !=
      std::ssize(bytes))
    throw_changed();
  return bytes;
}

template <class T>
T PythonProcess::at(std::uint64_t address) const {
  return ByteReader{bytes_at(address, sizeof(T))}.take<T>();
}

PythonProcess::PythonProcess(pid_t process, const PythonSymbols& symbols)
    : memory_(File::open(format_text("/proc/{}/mem", process), O_RDONLY)), symbols_(symbols) {
  std::uint32_t version = symbols.is_named_3_10 ? 0x030A0000 : 0;
  if (symbols.version != 0) version = at<std::uint32_t>(symbols.version);
  const auto* const found = std::ranges::find_if(python_layouts, [&](const PythonLayout& each) {
    return version >> 16 == 0x300 + each.minor;
  });
  if (found == python_layouts.end() ||
      (found->minor >= 13 && at(symbols.runtime + runtime_is_free_threaded) != 0))
    throw std::runtime_error("its version of Python is not known");
  layout_ = found;
}

std::string PythonProcess::text_at(std::uint64_t address) const {
  const auto flags = at<std::uint8_t>(address + text_flags);
  const std::size_t width = (flags >> 2U) & 7U;
  const bool is_in_one_piece = (flags & 32U) != 0;
  const bool is_ascii = (flags & 64U) != 0;
  if (!is_in_one_piece) return "?";  // as one of a subclass of `str`
  if (width == 0 || width > sizeof(std::int32_t)) throw_changed();
  const std::string characters =
      bytes_at(address + (is_ascii ? layout_->ascii_characters : layout_->other_characters),
               at(address + object_length) * width);
  std::string text;
  for (std::size_t i = 0; i + width <= characters.size(); i += width) {
    std::int32_t character = 0;
    std::memcpy(&character, &characters[i], width);
    std::array<std::uint8_t, 4> utf8{};
    text.append(utf8.begin(), utf8.begin() + utf8proc_encode_char(character, utf8.data()));
  }
  return text;
}

std::uint64_t PythonProcess::innermost_frame() const {
  const auto offset = [&](unsigned field) {
    return layout_->minor >= 13 ? at(symbols_.runtime + field) : field;
  };
  // The main interpreter is named right after the list of all, and its main thread is the oldest.
  const std::uint64_t interpreter =
      at(symbols_.runtime + offset(layout_->runtime_interpreters) + sizeof(std::uint64_t));
  std::uint64_t thread = at(interpreter + offset(layout_->interpreter_threads));
  for (std::size_t seen = 0; const std::uint64_t older = at(thread + thread_older); ++seen) {
    if (seen > most_list_entries) throw_changed();
    thread = older;
  }
  const std::uint64_t frame = at(thread + layout_->thread_frame);
  // Two versions have a small struct in between.
  if (layout_->minor == 11) return at(frame + sizeof(std::uint64_t));
  return layout_->minor == 12 ? at(frame) : frame;
}

/// The outermost comes first.
std::vector<PythonProcess::Call> PythonProcess::calls() const {
  constexpr int first_owner_that_is_not_python = 3;
  constexpr std::uint64_t tag_bits = 3;
  std::vector<Call> calls;
  std::size_t seen = 0;
  for (std::uint64_t frame = innermost_frame(); frame != 0;
       frame = at(frame + layout_->frame_caller)) {
    if (++seen > most_list_entries) throw_changed();
    if (layout_->minor >= 12 &&
        at<std::uint8_t>(frame + layout_->frame_owner) >= first_owner_that_is_not_python)
      continue;
    const std::uint64_t code = at(frame + layout_->frame_code) & ~tag_bits;
    const std::uint64_t place = frame + layout_->frame_instruction;
    calls.push_back({frame, code,
                     layout_->minor == 10 ? std::int64_t{2} * at<std::int32_t>(place)
                                          : static_cast<std::int64_t>(at(place) - code -
                                                                      layout_->code_instructions)});
  }
  std::ranges::reverse(calls);
  return calls;
}

StackFrame PythonProcess::frame_of(const Call& call) const {
  if (at(call.code + object_type) != symbols_.code_type) throw_changed();
  const std::uint64_t lines = at(call.code + layout_->code_lines);
  const std::string table = bytes_at(lines + bytes_content, at(lines + object_length));
  const int first_line = at<int>(call.code + layout_->code_first_line);
  const auto line_in = layout_->minor == 10 ? line_in_line_table : line_in_location_table;
  return {text_at(at(call.code + layout_->code_name)),
          std::filesystem::path(text_at(at(call.code + layout_->code_file))).filename(),
          call.offset < 0 ? first_line : line_in(table, first_line, call.offset)};
}

std::vector<StackFrame> PythonProcess::frames() const {
  constexpr int attempts = 20;
  for (int attempt = 0; attempt < attempts; ++attempt) try {
      // A thread that runs calls and returns meanwhile, so only what two looks share is kept: up
      // to the first call that has gone on to another instruction.
      const std::vector<Call> first = calls();
      const std::vector<Call> second = calls();
      std::vector<StackFrame> frames;
      for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
        if (first[i].frame != second[i].frame || first[i].code != second[i].code) break;
        const StackFrame frame = frame_of(second[i]);
        // From 3.13 on, a constructor may be called through a frame that is from no file.
        if (frame.line > 0 || frame.file != frame.function) frames.push_back(frame);
        if (first[i].offset != second[i].offset) break;
      }
      std::ranges::reverse(frames);
      if (!frames.empty() || second.empty()) return frames;
    } catch (const std::runtime_error&) {
      continue;
    }
  return {};
}

}  // namespace rankbar::detail

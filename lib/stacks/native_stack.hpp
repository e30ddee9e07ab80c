#pragma once

// What the program rankbar-unwind reads and prints. It is a process of its own, so that the memory
// that debug information takes, and any fault in reading it, stay outside the job's processes.

#include <string>
#include <vector>

#include "rankbar/status.hpp"
#include "record/bytes.hpp"
#include "stacks/python_process.hpp"
#include "stacks/thread_copy.hpp"

namespace rankbar::detail {

struct NativeFrame {
  StackFrame frame;
  std::string module;  // the name of the program or library that has its code
  bool has_name = true;
};

struct NativeStack {
  std::vector<NativeFrame> frames;  // the innermost comes first
  bool is_complete = false;
  PythonSymbols python = {};
};

/// Starts both the input and the output. Raise its number with any change to either.
inline constexpr std::string_view unwind_magic = "rankbar unwind 3\n";

inline std::string encode(const ThreadCopy& copy) {
  return ByteWriter().append(unwind_magic).put(copy.state).append(copy.stack).bytes;
}

inline void put_frame(ByteWriter& out, const StackFrame& frame) {
  out.put_text(frame.function.substr(0, 160)).put_text(frame.file.substr(0, 80)).put(frame.line);
}

inline StackFrame take_frame(ByteReader& in) {
  return {in.take_text(), in.take_text(), in.take<int>()};
}

inline std::string encode(const NativeStack& stack) {
  ByteWriter out;
  out.append(unwind_magic).put(stack.is_complete).put(stack.python);
  for (const NativeFrame& each : stack.frames) {
    put_frame(out, each.frame);
    out.put_text(each.module.substr(0, 80)).put(each.has_name);
  }
  return out.bytes;
}

// These two throw std::runtime_error.
inline ByteReader after_unwind_magic(std::string_view bytes) {
  if (!bytes.starts_with(unwind_magic))
    throw std::runtime_error("rankbar-unwind has failed, or is of another version");
  return {bytes.substr(unwind_magic.size())};
}

inline NativeStack decode_native_stack(std::string_view bytes) {
  ByteReader in = after_unwind_magic(bytes);
  NativeStack stack{{}, in.take<char>() != 0, in.take<PythonSymbols>()};
  while (!in.rest.empty())
    stack.frames.push_back({take_frame(in), in.take_text(), in.take<char>() != 0});
  return stack;
}

}  // namespace rankbar::detail

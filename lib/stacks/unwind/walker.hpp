#pragma once

#include <optional>
#include <vector>

#include "stacks/unwind/modules.hpp"

namespace rankbar::detail {

/// Where one function of a stack stands.
struct CallPlace {
  Dwarf_Addr address = 0;  // inside the instruction, or 0 if the function is not known
  bool is_exact = true;    // or else only the function is known
};

struct Walk {
  static constexpr std::size_t most_calls = 10'000;

  std::vector<CallPlace> places;  // the innermost comes first
  Dwarf_Addr read_up_to = 0;      // the stack above this is that of the last function
};

/// Follows a copied stack outwards, by the call frame information in the program's files.
class Walker {
 public:
  /// Throws std::runtime_error.
  Walker(const ThreadCopy& copy, const Modules& modules);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  /// `frame_pointer` is a guess, for a blocked thread.
  Walk walk(std::optional<Dwarf_Word> frame_pointer = std::nullopt);
  bool is_complete(const Walk& walk) const;
  /// An address that is stored on the stack.
  std::optional<Dwarf_Word> word_at(Dwarf_Addr address) const;

 private:
  static bool read_word(Dwfl* dwfl, Dwarf_Addr address, Dwarf_Word* word, void* argument);
  static bool set_registers(Dwfl_Thread* thread, void* argument);

  const ThreadCopy& copy_;
  const Modules& modules_;
  std::optional<Dwarf_Word> frame_pointer_;
  Dwarf_Addr read_up_to_ = 0;
};

}  // namespace rankbar::detail

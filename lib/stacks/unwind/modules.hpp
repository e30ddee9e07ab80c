#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "stacks/native_stack.hpp"

namespace rankbar::detail {

/// The program and the libraries of a process, read from their files and never from its memory.
class Modules {
 public:
  struct Symbol {
    std::string_view name;
    Dwarf_Addr start = 0;
    Dwarf_Addr size = 0;
  };

  /// Throws std::runtime_error.
  explicit Modules(pid_t process);
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;
  ~Modules() { dwfl_end(dwfl_); }

  Dwfl* dwfl() const { return dwfl_; }
  /// The file that holds an address, and its distance from the start of that. It reads no file.
  std::pair<std::string, Dwarf_Addr> place_of(Dwarf_Addr address) const;
  /// The function that holds an address.
  std::optional<Symbol> symbol_at(Dwarf_Addr address) const;
  /// The code from an address to the end of its section. Empty if there is no code.
  std::string_view code_at(Dwarf_Addr address) const;
  /// The frames that an address stands for: first any that were inlined.
  std::vector<NativeFrame> frames_at(Dwarf_Addr address, bool with_lines) const;
  /// Whether an address is in one of the stubs through which a file calls another's functions.
  bool is_in_stub(Dwarf_Addr address) const;
  /// Whether the code at an address says that it has no caller.
  bool is_outermost(Dwarf_Addr address) const;
  PythonSymbols python_symbols() const;

 private:
  Dwfl* dwfl_;
  mutable std::map<Dwfl_Module*, std::vector<Symbol>> functions_;
};

}  // namespace rankbar::detail

#include "stacks/unwind/modules.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <span>

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view deleted = " (deleted)";
fs::path program_link;  // /proc/PID/exe

std::string base_name(const char* path) {
  std::string name = path != nullptr ? fs::path(path).filename() : "";
  if (name.ends_with(deleted)) name.resize(name.size() - deleted.size());
  return name.starts_with("[vdso") ? "vdso" : name;
}

/// libdw's own function would attach to the process, to read the kernel's code and deleted files.
int find_elf(Dwfl_Module* /*module*/, void** /*data*/, const char* name, Dwarf_Addr /*base*/,
             char** file_name, Elf** elf) {
  if (base_name(name) == "vdso") {  // all processes of a host have the same
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
    static std::string image(reinterpret_cast<const char*>(header), size);
    *elf = elf_memory(image.data(), image.size());
    return -1;
  }
  std::error_code ignored;
  // The link still leads to a program that has been rebuilt since it started.
  const fs::path path = fs::read_symlink(program_link, ignored) == name ? program_link : name;
  if (!fs::is_regular_file(path, ignored)) return -1;
  const int file = open(path.c_str(), O_RDONLY);
  if (file >= 0) *file_name = strdup(name);
  return file;
}

/// The C library's inner frames are not shown, and its debug information is slow to unpack.
int find_debuginfo(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                   const char* file, const char* link, GElf_Word checksum, char** found) {
  if (base_name(name).starts_with("libc.so")) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
}

/// "ns::solve" for `double ns::solve<int>(int) const [clone .cold]`.
std::string without_types(std::string_view full) {
  std::string name;
  int depth = 0;
  for (std::size_t i = 0; i < full.size(); ++i) {
    const std::string_view rest = full.substr(i);
    if (depth == 0 && rest.starts_with("(anonymous namespace)::")) {
      i += rest.find(':') + 1;
    } else if (depth == 0 && rest.starts_with("operator") &&
               rest.find('(', 9) != std::string_view::npos && rest[8] != '_' &&
               std::isalnum(rest[8]) == 0) {
      name += rest.substr(0, rest.find('(', 9));
      i += rest.find('(', 9) - 1;
    } else if (rest[0] == '(' || rest[0] == '<' || rest[0] == '[') {
      ++depth;
    } else if (rest[0] == ')' || rest[0] == '>' || rest[0] == ']') {
      --depth;
    } else if (depth == 0 && rest.starts_with(" const") && full[i - 1] == ')') {
      i += 5;
    } else if (depth == 0 && rest[0] == ' ') {
      if (rest.size() > 1 && rest[1] != '[' && rest[1] != '&')
        name.clear();  // it was the return type
    } else if (depth == 0 && rest[0] != '&') {
      name += rest[0];
    }
  }
  return name;
}

std::string readable(std::string_view symbol) {
  // A suffix gives the version of the symbol, or marks a copy that the compiler has made.
  std::string bare(symbol.substr(0, symbol.find_first_of("@.")));
  if (!bare.starts_with("_Z")) return bare;
  const std::unique_ptr<char, decltype(&free)> full(
      abi::__cxa_demangle(bare.c_str(), nullptr, nullptr, nullptr), free);
  return full ? without_types(full.get()) : bare;
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (name != nullptr && std::string_view(name).starts_with("_Z")) return readable(name);
  name = dwarf_diename(&function);
  return name != nullptr ? without_types(name) : "";
}

/// Clang writes no index of addresses, which libdw needs to find the unit.
Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0) return unit;
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

/// Appends the function that holds an address, and then those that were inlined into it there.
// NOLINTNEXTLINE(misc-no-recursion): the debug information is a tree
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool holds = dwarf_haspc(&child, address) > 0;
    if (holds && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
      functions.push_back(child);
    // A function may be defined inside a namespace, a module, a class or another function.
    if (((holds || functions.empty()) && find_functions(child, address, functions)) || holds)
      return true;
  }
  return false;
}

StackFrame call_site_of(Dwarf_Die& inlined, Dwarf_Die& unit) {
  const auto number = [&](unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(&inlined, name, &attribute), &value);
    return value;
  };
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  return {"", base_name(dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr)),
          static_cast<int>(number(DW_AT_call_line))};
}

/// Whether an address is in `_start`, for which glibc 2.28 has no rules on ARM64.
bool is_at_entry(Dwfl_Module* module, Dwarf_Addr address) {
  constexpr Dwarf_Addr bytes_of_start = 64;
  Dwarf_Addr bias = 0;
  GElf_Ehdr header;
  return gelf_getehdr(dwfl_module_getelf(module, &bias), &header) != nullptr &&
         address - bias - header.e_entry < bytes_of_start;
}

/// For `dwfl_getmodules`. Python may be in the program itself, or in a library.
int note_python_symbols(Dwfl_Module* module, void** /*data*/, const char* path, Dwarf_Addr /*base*/,
                        void* result) {
  if (!is_name_of_python(base_name(path))) return DWARF_CB_OK;
  PythonSymbols found{.is_named_3_10 = base_name(path).find("python3.10") != std::string::npos};
  for (int i = dwfl_module_getsymtab(module) - 1; i > 0; --i) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* text =
        dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
    const std::string_view name = text != nullptr && symbol.st_shndx != SHN_UNDEF ? text : "";
    if (name == "_PyRuntime") found.runtime = address;
    if (name == "PyCode_Type") found.code_type = address;
    if (name == "Py_Version") found.version = address;
  }
  if (found.code_type == 0) return DWARF_CB_OK;
  *static_cast<PythonSymbols*>(result) = found;
  return DWARF_CB_ABORT;
}

}  // namespace

Modules::Modules(pid_t process) {
  static const Dwfl_Callbacks callbacks{find_elf, find_debuginfo, nullptr, nullptr};
  program_link = fmt::format("/proc/{}/exe", process);
  dwfl_ = dwfl_begin(&callbacks);
  if (dwfl_linux_proc_report(dwfl_, process) != 0 || dwfl_report_end(dwfl_, nullptr, nullptr) != 0)
    throw std::runtime_error("cannot list the process's libraries");
}

std::pair<std::string, Dwarf_Addr> Modules::place_of(Dwarf_Addr address) const {
  Dwarf_Addr start = 0;
  const char* file = dwfl_module_info(dwfl_addrmodule(dwfl_, address), nullptr, &start, nullptr,
                                      nullptr, nullptr, nullptr, nullptr);
  return {file != nullptr ? file : "", address - start};
}

std::optional<Modules::Symbol> Modules::symbol_at(Dwarf_Addr address) const {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  const auto [functions, is_new] = functions_.try_emplace(module);
  for (int i = is_new ? dwfl_module_getsymtab(module) - 1 : 0; i > 0; --i) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* name =
        dwfl_module_getsym_info(module, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
      functions->second.push_back({name, start, symbol.st_size});
  }
  std::optional<Symbol> found;
  for (const Symbol& symbol : functions->second) {
    // Of several names, such as `__libc_read` and `read`, the shortest is the one that programs
    // call.
    if (address - symbol.start < symbol.size && (!found || symbol.name.size() < found->name.size()))
      found = symbol;
  }
  return found;
}

std::string_view Modules::code_at(Dwarf_Addr address) const {
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(dwfl_addrmodule(dwfl_, address), &bias);
  for (Elf_Scn* section = nullptr;
       elf != nullptr && (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0)
      continue;
    const Dwarf_Addr offset = address - bias - header.sh_addr;
    const Elf_Data* data = offset < header.sh_size ? elf_rawdata(section, nullptr) : nullptr;
    if (data != nullptr && data->d_buf != nullptr)
      return std::string_view(static_cast<const char*>(data->d_buf), data->d_size).substr(offset);
  }
  return {};
}

std::vector<NativeFrame> Modules::frames_at(Dwarf_Addr address, bool with_lines) const {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  if (module == nullptr) return {{{"(generated code)", "", 0}, ""}};
  const std::string module_name = base_name(
      dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr));
  std::vector<NativeFrame> frames;
  std::vector<Dwarf_Die> functions;
  StackFrame place;
  Dwarf_Addr bias = 0;
  if (Dwarf_Die* unit = with_lines ? unit_at(module, address, bias) : nullptr) {
    Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias);
    place.file = base_name(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &place.line);
    find_functions(*unit, address - bias, functions);
    for (; functions.size() > 1; functions.pop_back()) {
      frames.push_back({{name_of(functions.back()), place.file, place.line}, module_name});
      place = call_site_of(functions.back(), *unit);
    }
  }
  // The symbol of a C++ function has its class and namespace. Fortran's are decorated.
  const std::optional<Symbol> symbol = symbol_at(address);
  if (!functions.empty() && !(symbol && symbol->name.starts_with("_Z")))
    place.function = name_of(functions[0]);
  if (place.function.empty() && symbol) place.function = readable(symbol->name);
  const bool has_name = !place.function.empty();
  dwfl_module_getelf(module, &bias);
  if (!has_name) place.function = fmt::format("{}+{:#x}", module_name, address - bias);
  frames.push_back({place, module_name, has_name});
  return frames;
}

bool Modules::is_in_stub(Dwarf_Addr address) const {
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(dwfl_addrmodule(dwfl_, address), &bias);
  std::size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        address - bias - header.sh_addr >= header.sh_size)
      continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && std::string_view(name).starts_with(".plt")) return true;
  }
  return false;
}

bool Modules::is_outermost(Dwarf_Addr address) const {
  Dwarf_Addr bias = 0;
  Dwfl_Module* module = dwfl_addrmodule(dwfl_, address);
  Dwarf_CFI* rules = dwfl_module_eh_cfi(module, &bias);
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(rules, address - bias, &frame) != 0) return is_at_entry(module, address);
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  const bool has_no_return_address = dwarf_frame_register(frame, registers::return_address,
                                                          room.data(), &operations, &count) == 0 &&
                                     count == 0 && operations == room.data();
  free(frame);
  return has_no_return_address;
}

PythonSymbols Modules::python_symbols() const {
  PythonSymbols symbols;
  dwfl_getmodules(dwfl_, note_python_symbols, &symbols, 0);
  return symbols;
}

}  // namespace rankbar::detail

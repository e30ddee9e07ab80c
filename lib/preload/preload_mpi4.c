// Leads the program's calls of MPI 4 to wrappers that the sampling library does not export.
//
// It must not export them. mpi4py has weak references to those calls, and takes any definition to
// mean that its MPI has them, which Open MPI does not. So the wrappers go only where the dynamic
// linker has put MPI's own function: into the address tables of the objects that are loaded.

#include <elf.h>
#include <link.h>

#include "preload/preload.h"

struct LoadedObject {
  uintptr_t base;
  const ElfW(Sym) * symbols;
  const char* names;
};

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers

/// The entry may be read-only. Through /proc it can be written without a change to its protection,
/// which could get in the way of a dlopen on another thread.
static void replace_entry(uintptr_t entry, void* wrapper) {
  const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) return;
  // If it fails, the call is only not seen.
  __attribute__((unused)) const ssize_t written =
      pwrite(memory, &wrapper, sizeof wrapper, (off_t)entry);
  close(memory);
}

static void replace_entries(const struct LoadedObject* object, const ElfW(Rela) * table,
                            size_t bytes) {
  for (size_t i = 0; table && i < bytes / sizeof *table; ++i) {
    const ElfW(Sym)* symbol = &object->symbols[ELF64_R_SYM(table[i].r_info)];
    const uint32_t type = ELF64_R_TYPE(table[i].r_info);
    const int is_table_entry = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                               type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
    if (!is_table_entry || symbol->st_shndx != SHN_UNDEF) continue;
    const uintptr_t entry = object->base + table[i].r_offset;
    void* wrapper = rankbar_mpi4_wrapper(object->names + symbol->st_name);
    if (wrapper && *(void**)entry) replace_entry(entry, wrapper);
  }
}

static int redirect_object(struct dl_phdr_info* info, size_t size, void* unused) {
  (void)size;
  (void)unused;
  struct LoadedObject object = {info->dlpi_addr, NULL, NULL};
  const ElfW(Dyn)* dynamic = NULL;
  for (const ElfW(Phdr)* part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
       ++part) {
    const uintptr_t start = object.base + part->p_vaddr;
    // The linker has made the addresses in it absolute, unless it is read-only like the vDSO's.
    if (part->p_type == PT_DYNAMIC && (part->p_flags & PF_W)) dynamic = (const ElfW(Dyn)*)start;
  }
  uintptr_t values[DT_JMPREL + 1] = {0};
  for (; dynamic && dynamic->d_tag != DT_NULL; ++dynamic) {
    if (dynamic->d_tag > 0 && dynamic->d_tag <= DT_JMPREL)
      values[dynamic->d_tag] = dynamic->d_un.d_val;
  }
  if (values[DT_SYMTAB] <= object.base || values[DT_STRTAB] <= object.base) return 0;
  object.symbols = (const ElfW(Sym)*)values[DT_SYMTAB];
  object.names = (const char*)values[DT_STRTAB];
  replace_entries(&object, (const ElfW(Rela)*)values[DT_RELA], values[DT_RELASZ]);
  replace_entries(&object, (const ElfW(Rela)*)values[DT_JMPREL], values[DT_PLTRELSZ]);
  return 0;
}

// NOLINTEND(performance-no-int-to-ptr)

void rankbar_redirect_mpi4_calls(void) { dl_iterate_phdr(redirect_object, NULL); }

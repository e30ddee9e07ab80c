// Leads the program's calls of MPI 4 to wrappers that the sampling library does not export.
//
// It must not export them. mpi4py has weak references to those calls, and takes any definition to
// mean that its MPI has them, which Open MPI does not. So the wrappers go only where the dynamic
// linker has put MPI's own function: into the address tables of the objects that are loaded.

#include <elf.h>
#include <link.h>
#include <sys/mman.h>

#include "preload/preload.h"

struct LoadedObject {
  uintptr_t base;
  uintptr_t read_only_from;  // the pages that the linker has protected after filling them in
  uintptr_t read_only_to;
  const ElfW(Sym) * symbols;
  const char* names;
};

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers

static void replace_entry(const struct LoadedObject* object, uintptr_t entry, void* wrapper) {
  const uintptr_t page_size = (uintptr_t)getpagesize();
  void* page = (void*)(entry & ~(page_size - 1));
  const int is_protected = entry >= object->read_only_from && entry < object->read_only_to;
  if (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return;
  STORE(*(void**)entry, wrapper);
  if (is_protected) mprotect(page, page_size, PROT_READ);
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
    if (wrapper && *(void**)entry) replace_entry(object, entry, wrapper);
  }
}

static int redirect_object(struct dl_phdr_info* info, size_t size, void* unused) {
  (void)size;
  (void)unused;
  struct LoadedObject object = {info->dlpi_addr, 0, 0, NULL, NULL};
  const ElfW(Dyn)* dynamic = NULL;
  const uintptr_t page_start = ~((uintptr_t)getpagesize() - 1);
  for (const ElfW(Phdr)* part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
       ++part) {
    const uintptr_t start = object.base + part->p_vaddr;
    // The linker has made the addresses in it absolute, unless it is read-only like the vDSO's.
    if (part->p_type == PT_DYNAMIC && (part->p_flags & PF_W)) dynamic = (const ElfW(Dyn)*)start;
    if (part->p_type != PT_GNU_RELRO) continue;
    object.read_only_from = start & page_start;
    object.read_only_to = (start + part->p_memsz) & page_start;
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

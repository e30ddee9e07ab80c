// The sampling library, which a program links or `rankbar run` preloads. It wraps MPI calls, and
// notes in a page which one is under way. It needs no mpi.h: on 64-bit Linux every argument of
// these calls takes one register or stack word, whether a handle is an int (MPICH) or a pointer
// (Open MPI).

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "preload/mpi_calls.h"
#include "preload/preload.h"

USE_FIRST_VERSION(dladdr);
USE_FIRST_VERSION(dlclose);
USE_FIRST_VERSION(dlerror);
USE_FIRST_VERSION(dlopen);
USE_FIRST_VERSION(dlsym);

// Threads may lose each other's increments, which costs less than a locked addition.
#define INCREMENT(field) STORE(field, LOAD(field) + 1)

static struct RankbarPage unshared_page;
static struct RankbarPage* page = &unshared_page;  // replaced once, before the first call

/// Above zero inside a wrapped call, and inside rankbar's own. Calls made there are not recorded.
static __thread int depth __attribute__((tls_model("initial-exec")));

EXPORT void rankbar_sampling_add_depth(int change) { depth += change; }

/// The number is that of RANKBAR_PAGE_NAME.
EXPORT const struct RankbarPage* rankbar_sampling_page_3(void) { return LOAD(page); }

/// A script may start several MPI processes. Only one at a time is recorded.
static void claim_page(void) {
  static int has_tried;
  if (__atomic_exchange_n(&has_tried, 1, __ATOMIC_RELAXED)) return;
  STORE(unshared_page.mpi_process, getpid());
  struct RankbarPage* shared = rankbar_open_page();
  if (shared && claim_for_this_process(&shared->mpi_process)) STORE(page, shared);
}

struct Library {
  int index;
  const char* name;
};

static int find_library(struct dl_phdr_info* info, size_t size, void* wanted) {
  struct Library* library = wanted;
  (void)size;
  library->name = info->dlpi_name;
  return library->index-- == 0;
}

static int is_ours(void* address) {
  Dl_info theirs;
  Dl_info ours;
  return dladdr(address, &theirs) && dladdr(&unshared_page, &ours) &&
         theirs.dli_fbase == ours.dli_fbase;
}

/// The definition that the program would have called without this library.
static void* find_next(const char* symbol) {
  const int saved_errno = errno;
  claim_page();
  void* next = dlsym(RTLD_NEXT, symbol);
  // Python loads MPI with RTLD_LOCAL, where RTLD_NEXT does not look. Library 0 is the program.
  for (int index = 1; !next; ++index) {
    struct Library library = {index, NULL};
    if (!dl_iterate_phdr(find_library, &library)) break;
    void* handle = dlopen(library.name, RTLD_LAZY | RTLD_NOLOAD);
    next = handle ? dlsym(handle, symbol) : NULL;
    if (next && is_ours(next)) next = NULL;
    if (handle && !next) dlclose(handle);
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the error for each thread
  errno = saved_errno;
  return next;
}

static void redirect_mpi4_calls_once(void) {
  static int has_begun;
  const int saved_errno = errno;
  if (!__atomic_exchange_n(&has_begun, 1, __ATOMIC_RELAXED)) rankbar_redirect_mpi4_calls();
  errno = saved_errno;
}

static inline void note_poll(struct RankbarPage* to, uint32_t call) {
  STORE(to->last_poll, call);
  INCREMENT(to->polls);
}

typedef uintptr_t Word;
#define PARAMETERS_6 Word a1, Word a2, Word a3, Word a4, Word a5, Word a6
#define PARAMETERS_8 PARAMETERS_6, Word a7, Word a8
#define PARAMETERS_10 PARAMETERS_8, Word a9, Word a10
#define PARAMETERS_12 PARAMETERS_10, Word a11, Word a12
#define ARGUMENTS_6 a1, a2, a3, a4, a5, a6
#define ARGUMENTS_8 ARGUMENTS_6, a7, a8
#define ARGUMENTS_10 ARGUMENTS_8, a9, a10
#define ARGUMENTS_12 ARGUMENTS_10, a11, a12

#define COMPLETES INCREMENT(to->completed)
#define COLLECTIVE COMPLETES
#define OTHER (void)0
#define SETS_UP OTHER
#define PROBES note_poll(to, call)
#define TESTS(n) (*(const int*)a##n > 0 ? COMPLETES : PROBES)

#define CALL_NUMBER(name, count, meaning) call_##name,
enum { no_call, RANKBAR_MPI_CALLS(CALL_NUMBER) };
enum { mpi_success = 0, error_of_no_mpi = 16 };

// An error handler of a C++ program may throw through a wrapper, whose call must end then too. The
// references that this takes are weak, so that the library needs no libgcc_s in a program that has
// no exceptions.
__asm__(".weak __gcc_personality_v0\n.weak _Unwind_Resume");

static inline void end_call(struct RankbarPage* const* to) {
  STORE((*to)->call, no_call);
  depth = 0;
}

#define WRAP(function_name, symbol, name, count, meaning)                         \
  int function_name(PARAMETERS_##count) {                                         \
    static void* found;                                                           \
    void* next = LOAD(found);                                                     \
    if (__builtin_expect(!next, 0)) {                                             \
      next = find_next(#symbol);                                                  \
      if (!next) return error_of_no_mpi;                                          \
      STORE(found, next);                                                         \
      redirect_mpi4_calls_once();                                                 \
    }                                                                             \
    int (*function)(PARAMETERS_##count) = NULL;                                   \
    memcpy(&function, &next, sizeof next);                                        \
    if (depth > 0) return function(ARGUMENTS_##count);                            \
    __attribute__((cleanup(end_call))) struct RankbarPage* const to = LOAD(page); \
    const uint32_t call = call_##name;                                            \
    depth = 1;                                                                    \
    STORE(to->caller, (uintptr_t)__builtin_return_address(0));                    \
    STORE(to->call, call);                                                        \
    const int result = function(ARGUMENTS_##count);                               \
    if (result == mpi_success) (meaning);                                         \
    return result;                                                                \
  }

// Fortran bindings and profiling tools call the names that start with P.
#define EXPORT_BOTH(name, count, meaning)                   \
  EXPORT WRAP(MPI_##name, MPI_##name, name, count, meaning) \
  EXPORT WRAP(PMPI_##name, PMPI_##name, name, count, meaning)
RANKBAR_MPI_3_CALLS(EXPORT_BOTH)

// The calls of MPI 4 are not exported. See preload_mpi4.c.
#define HIDE_BOTH(suffix, name, count, meaning)                                               \
  static WRAP(wrap_MPI_##name##suffix, MPI_##name##suffix, name, count, meaning) static WRAP( \
      wrap_PMPI_##name##suffix, PMPI_##name##suffix, name, count, meaning)
#define HIDE_TWIN(name, count, meaning) HIDE_BOTH(_c, name, count, meaning)
#define HIDE_NEW(name, count, meaning) HIDE_BOTH(, name, count, meaning)
RANKBAR_MPI_3_CALLS(HIDE_TWIN)
RANKBAR_MPI_4_CALLS(HIDE_NEW)

#define ENTRY(symbol) {#symbol, (void (*)(void))wrap_##symbol},
#define TWIN_ENTRIES(name, count, meaning) ENTRY(MPI_##name##_c) ENTRY(PMPI_##name##_c)
#define NEW_ENTRIES(name, count, meaning) ENTRY(MPI_##name) ENTRY(PMPI_##name)

void* rankbar_mpi4_wrapper(const char* symbol) {
  static const struct {
    const char* symbol;
    void (*wrapper)(void);
  } entries[] = {RANKBAR_MPI_3_CALLS(TWIN_ENTRIES) RANKBAR_MPI_4_CALLS(NEW_ENTRIES)};
  void* wrapper = NULL;
  if (strncmp(symbol + (symbol[0] == 'P'), "MPI_", 4) != 0) return NULL;
  for (size_t i = 0; i < sizeof entries / sizeof entries[0] && !wrapper; ++i) {
    if (strcmp(entries[i].symbol, symbol) == 0)
      memcpy(&wrapper, &entries[i].wrapper, sizeof wrapper);
  }
  return wrapper;
}

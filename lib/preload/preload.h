#pragma once

// What the files of the preloaded library share. It is also loaded inside containers, so it may use
// only what glibc 2.17 has.

#include <errno.h>
#include <signal.h>

#include "preload/page.h"

#define EXPORT __attribute__((visibility("default")))
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

// glibc 2.34 gave these functions a new version, and kept the old one.
#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif
#define USE_FIRST_VERSION(function) __asm__(".symver " #function "," #function "@" FIRST_GLIBC)

/// From then on, `kill` marks what it sends to this process as RANKBAR_FROM_THE_PROGRAM.
void rankbar_mark_signals_to(pid_t process);

/// Null unless `symbol` is a call of MPI 4 that is sampled.
void* rankbar_mpi4_wrapper(const char* symbol);
/// Call it once MPI and the code that uses it are loaded.
void rankbar_redirect_mpi4_calls(void);

/// Writes this process's id into a field of the page, unless a living process has its own there.
// NOLINTNEXTLINE(readability-non-const-parameter): the built-in function writes to it
static inline int claim_for_this_process(int32_t* field) {
  int32_t owner = LOAD(*field);
  const int is_free = owner == 0 || owner == getpid() || kill(owner, 0) != 0;
  return is_free && __atomic_compare_exchange_n(field, &owner, getpid(), 0, __ATOMIC_RELAXED,
                                                __ATOMIC_RELAXED);
}

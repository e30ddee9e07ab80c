// Preloaded into Quantum ESPRESSO, this adds the work and the fault to its matrix products, which
// all ranks make between their collectives.

#include <dlfcn.h>
#include <string.h>

#include "fault.h"

#define PARAMETERS                                                                          \
  void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, \
      void *k, void *l, void *m, size_t length_of_a, size_t length_of_b

// NOLINTNEXTLINE(readability-identifier-naming): BLAS sets the name
FAULT_API void zgemm_(PARAMETERS) {
  do_local_work();
  void (*original)(PARAMETERS) = NULL;
  void* found = dlsym(RTLD_NEXT, "zgemm_");
  memcpy(&original, &found, sizeof found);
  original(a, b, c, d, e, f, g, h, i, j, k, l, m, length_of_a, length_of_b);
}

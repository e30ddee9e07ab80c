// Preloaded into LAMMPS, this adds the work and the fault to each of its steps.

#include <dlfcn.h>
#include <string.h>

#include "fault.h"

#define NEIGHBOR_DECIDE "_ZN9LAMMPS_NS8Neighbor6decideEv"

FAULT_API int decide(void* neighbor) __asm__(NEIGHBOR_DECIDE);

int decide(void* neighbor) {
  do_local_work();
  int (*original)(void*) = NULL;
  void* found = dlsym(RTLD_NEXT, NEIGHBOR_DECIDE);
  memcpy(&original, &found, sizeof found);
  return original(neighbor);
}

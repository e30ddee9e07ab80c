// Prints the time of one cheap MPI call, in nanoseconds, as the program calls it and straight in
// the MPI library. Under `rankbar run` the difference is what the preloaded library adds.

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

using Wait = int (*)(MPI_Request*, MPI_Status*);

double nanoseconds_of(Wait wait) {
  constexpr int calls = 1'000'000;
  MPI_Request request = MPI_REQUEST_NULL;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) wait(&request, MPI_STATUS_IGNORE);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
             .count() /
         calls;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Dl_info library{};
  dladdr(dlsym(RTLD_DEFAULT, "MPI_Comm_rank"), &library);
  const auto direct =
      reinterpret_cast<Wait>(dlsym(dlopen(library.dli_fname, RTLD_LAZY), "MPI_Wait"));
  const auto called = reinterpret_cast<Wait>(dlsym(RTLD_DEFAULT, "MPI_Wait"));
  double least_direct = 1e9;
  double least_called = 1e9;
  for (int turn = 0; turn < 100; ++turn) {
    least_direct = std::min(least_direct, nanoseconds_of(direct));
    least_called = std::min(least_called, nanoseconds_of(called));
  }
  std::printf("{\"direct\": %g, \"called\": %g, \"wrapped\": %d}\n", least_direct, least_called,
              direct != called ? 1 : 0);
  MPI_Finalize();
}

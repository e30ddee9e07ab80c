// Runs every test on every rank, at the thread level given as the first argument (0 to 3).

#include <gtest/gtest.h>
#include <mpi.h>

#include <array>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const int wanted =
      std::array{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}
          .at(argc > 1 ? std::stoul(argv[1]) : 3);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, wanted, &provided);
  const int failed = provided == wanted ? RUN_ALL_TESTS() : 1;
  MPI_Finalize();
  return failed;
}

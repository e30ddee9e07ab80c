// Usage: gpu_tests RANKS [GoogleTest's options]. Suites that end in "Doubles" need the doubles.

#include "gpu/fixture.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return run_ranks(argc > 1 ? std::stoi(argv[1]) : 2, [](World& own) {
    world = own;
    return RUN_ALL_TESTS();
  });
}

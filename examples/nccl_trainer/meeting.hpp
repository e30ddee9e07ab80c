#pragma once

// Makes a NCCL communicator with no MPI: rank 0 leaves its id in a file.

#include <nccl.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>

inline void check(cudaError_t code) {
  if (code != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(code));
}

inline void check(ncclResult_t code) {
  if (code != ncclSuccess)
    throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(code));
}

struct Place {
  int rank = 0;
  int ranks = 1;
  int rank_on_host = 0;
};

inline Place place_from_environment() {
  const auto number = [](const char* name, const char* slurms, int otherwise) {
    const char* text = std::getenv(name) ? std::getenv(name) : std::getenv(slurms);
    return text != nullptr ? std::atoi(text) : otherwise;
  };
  const int rank = number("RANK", "SLURM_PROCID", 0);
  const Place place{rank, number("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", 1),
                    number("LOCAL_RANK", "SLURM_LOCALID", rank)};
  if (rank < 0 || rank >= place.ranks) throw std::runtime_error("RANK must be below WORLD_SIZE");
  return place;
}

inline ncclComm_t meet(const Place& place, const std::string& id_file) {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  check(cudaSetDevice(place.rank_on_host % gpus));
  ncclUniqueId id{};
  if (place.rank == 0) {
    check(ncclGetUniqueId(&id));
    if (!std::ofstream(id_file).write(id.internal, sizeof id.internal).flush()) {
      throw std::runtime_error("cannot write " + id_file);
    }
  }
  for (int tries = 0; !std::ifstream(id_file).read(id.internal, sizeof id.internal); ++tries) {
    if (tries == 6000) throw std::runtime_error("rank 0 has not written " + id_file);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  ncclComm_t comm = nullptr;
  check(ncclCommInitRank(&comm, place.ranks, id, place.rank));
  if (place.rank == 0) std::filesystem::remove(id_file);
  return comm;
}

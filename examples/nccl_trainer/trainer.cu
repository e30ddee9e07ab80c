// Trains a model of which byte follows which, data-parallel over NCCL and with no MPI. Each rank
// reads its share of the files a line at a time, so nobody knows how many lines or steps will come.
//
//   srun --gpus-per-task=1 nccl_trainer /shared/id.$SLURM_JOB_ID corpus/*.txt
//
// The first argument is a new file that all ranks can reach. Without SLURM, set RANK and
// WORLD_SIZE.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <rankbar/cuda.hpp>
#include <rankbar/nccl.hpp>
#include <string>
#include <vector>

#include "meeting.hpp"
#include "model.cuh"

namespace {

/// This rank's files, as one stream of lines.
class Shard {
 public:
  Shard(char** first, char** last, const Place& place) {
    for (char** path = first + place.rank; path < last; path += place.ranks) {
      if (!std::ifstream(*path)) throw std::runtime_error(std::string("cannot read ") + *path);
      paths_.emplace_back(*path);
      bytes_ += static_cast<double>(std::filesystem::file_size(*path));
    }
  }

  double bytes() const { return bytes_; }

  /// Appends up to so many lines, and returns how many there were.
  int read(int most, std::string& text) {
    int lines = 0;
    for (std::string line; lines < most;) {
      if (std::getline(file_, line)) {
        text += file_.eof() ? line : line + '\n';
        ++lines;
      } else if (next_ < paths_.size()) {
        file_ = std::ifstream(paths_[next_++]);
      } else {
        break;
      }
    }
    return lines;
  }

 private:
  std::vector<std::string> paths_;
  std::size_t next_ = 0;
  std::ifstream file_;
  double bytes_ = 0;
};

void train(Shard& shard, const Place& place, ncclComm_t comm, cudaStream_t stream) {
  constexpr int batch_lines = 64;
  constexpr int steps_between_looks = 16;
  Model model(comm, stream);

  rankbar::Job job = rankbar::nccl::join(comm);
  const rankbar::Bar bar = job.bar("train", {.source = shard.bytes(), .unit = "lines"});
  const rankbar::Gauge loss = bar.gauge("loss");
  for (int step = 1;; ++step) {
    std::string batch;
    const int lines = shard.read(batch_lines, batch);
    model.learn(batch);  // a rank that has run out still takes part, with no gradient of its own
    rankbar::cuda::add(bar, lines, stream);
    rankbar::nccl::step(job, stream);
    bar.cover(batch.size());
    if (lines == 0) bar.finish();

    if (step != 1 && step % steps_between_looks != 0) continue;
    const Model::Totals totals = model.totals();  // the same on every rank
    if (totals.batches == 0) break;
    if (totals.pairs > 0) loss.set(totals.loss / totals.pairs);
    if (place.rank == 0 && totals.pairs > 0 && (step & (step - 1)) == 0) {
      std::printf("step %d: loss %.3f\n", step, totals.loss / totals.pairs);
    }
  }
  job.close();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: nccl_trainer ID_FILE TEXT_FILE...");
  const Place place = place_from_environment();
  Shard shard(argv + 2, argv + argc, place);
  ncclComm_t comm = meet(place, argv[1]);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  train(shard, place, comm, stream);
  check(ncclCommDestroy(comm));
  check(cudaStreamDestroy(stream));
} catch (const std::exception& error) {
  std::fprintf(stderr, "nccl_trainer: %s\n", error.what());
  return 1;
}

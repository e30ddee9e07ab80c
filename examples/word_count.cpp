// Counts the lines, the words and the doubled words ("the the") in the files under some folders:
//
//     mpirun -n 4 word_count /usr/include
//
// No rank knows how many lines it has. It knows its bytes, and that is enough for an ETA.

#include <rankbar/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>
#include <string>
#include <vector>

namespace fs = std::filesystem;

namespace {

/// The same list in the same order on every rank.
std::vector<fs::path> files_under(const std::vector<fs::path>& folders) {
  std::vector<fs::path> files;
  for (const fs::path& folder : folders) {
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file() && !entry.is_symlink()) files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

std::int64_t matches(const std::string& line, const std::regex& pattern) {
  return std::distance(std::sregex_iterator(line.begin(), line.end(), pattern), {});
}

struct Totals {
  std::int64_t lines = 0;
  std::int64_t words = 0;
  std::int64_t doubled = 0;
  std::int64_t unreadable = 0;
};

Totals count(const rankbar::Job& job, const std::vector<fs::path>& files) {
  std::uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);

  const rankbar::Bar bar = job.bar("word count", {.source = bytes, .unit = "lines"});
  const rankbar::Counter words = bar.counter("words");
  const std::regex word(R"([[:alpha:]][[:alnum:]_]{0,63})");
  const std::regex doubled(R"(\b([[:alpha:]]{1,63}) {1,9}\1\b)", std::regex::icase);
  Totals totals;
  for (const fs::path& file : files) {
    std::ifstream stream(file, std::ios::binary);
    for (std::string line; std::getline(stream, line);) {
      const auto found = matches(line, word);
      const int ends = stream.eof() ? 0 : 1;  // like wc -l, count line ends
      totals.words += found;
      totals.doubled += matches(line, doubled);
      totals.lines += ends;
      words.add(found);
      bar.add(ends);
      bar.cover(std::ssize(line) + ends);
    }
    if (!stream.eof()) {
      std::cerr << "word_count: cannot read " + file.string() + "\n";
      ++totals.unreadable;
    }
  }
  return totals;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 2) throw std::invalid_argument("usage: word_count FOLDER...");

  const std::vector<fs::path> files = files_under({argv + 1, argv + argc});
  std::vector<fs::path> mine;
  for (auto i = static_cast<std::size_t>(rank); i < files.size();
       i += static_cast<std::size_t>(ranks)) {
    mine.push_back(files[i]);
  }

  rankbar::Job job = rankbar::mpi::join(MPI_COMM_WORLD);
  Totals totals = count(job, mine);
  job.close();

  MPI_Allreduce(MPI_IN_PLACE, &totals, 4, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::cout << totals.lines << " lines, " << totals.words << " words, " << totals.doubled
              << " doubled, in " << files.size() << " files\n";
  }
  MPI_Finalize();
  return totals.unreadable == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << std::string("word_count: ") + error.what() + "\n";
  return 2;
}

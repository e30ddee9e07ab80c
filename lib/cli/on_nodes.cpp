#include "cli/on_nodes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "os/format.hpp"

namespace rankbar::cli {

namespace {

constexpr std::string_view answer_mark = "rankbar-answer ";

}  // namespace

// srun keeps lines whole only up to a kilobyte, but labels each piece.
void print_answer(std::string_view bytes) {
  constexpr std::size_t piece = 256;
  for (std::size_t at = 0; at == 0 || at < bytes.size(); at += piece) {
    std::string line(answer_mark);
    for (const char byte : bytes.substr(at, piece))
      line += detail::format_text("{:02x}", static_cast<unsigned char>(byte));
    fmt::print("{}\n", line);
  }
}

std::vector<std::string> answers_of_nodes(const QueuedJob& job, const detail::Strings& arguments) {
  constexpr double timeout = 120;
  detail::Strings command{"srun",
                          "--jobid=" + job.number,
                          "--overlap",
                          "--label",
                          "--mpi=none",
                          "--gres=none",
                          "--cpu-bind=none",
                          "--job-name=rankbar",
                          "--immediate=30",
                          "--chdir=/",
                          "--ntasks-per-node=1",
                          detail::format_text("--nodes={}", job.nodes),
                          detail::format_text("--ntasks={}", job.nodes),
                          std::filesystem::read_symlink("/proc/self/exe")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  // This command may itself run in another job.
  detail::Strings environment = detail::copy_of_environment();
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with("SLURM_") && !entry.starts_with("SLURM_CONF");
  });

  std::map<std::string, std::string> by_label;
  std::string complaint = "it gave no answer";
  std::istringstream lines(detail::ask_slurm_with(command, environment, timeout));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t mark = line.find(answer_mark);
    if (mark == std::string::npos) {
      complaint = line;
      continue;
    }
    std::string& bytes = by_label[line.substr(0, mark)];
    for (std::size_t at = mark + answer_mark.size(); at + 1 < line.size(); at += 2)
      bytes += static_cast<char>(std::strtol(line.substr(at, 2).c_str(), nullptr, 16));
  }
  if (by_label.empty()) {
    throw std::runtime_error(
        detail::format_text("srun cannot reach the job's nodes ({}); log in to one of them, and "
                            "give a process with --pid",
                            complaint));
  }
  std::vector<std::string> answers;
  answers.reserve(by_label.size());
  for (auto& [label, bytes] : by_label) answers.push_back(std::move(bytes));
  return answers;
}

}  // namespace rankbar::cli

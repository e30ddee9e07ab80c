#pragma once

#include <string>
#include <vector>

#include "outside/queue.hpp"

namespace rankbar::cli {

/// Runs this command, with `arguments`, once on each node of a running job and beside its steps.
/// Returns the answer of each node that gave one. Throws std::runtime_error if none did.
std::vector<std::string> answers_of_nodes(const QueuedJob& job, const detail::Strings& arguments);

/// For the command on a node.
void print_answer(std::string_view bytes);

}  // namespace rankbar::cli

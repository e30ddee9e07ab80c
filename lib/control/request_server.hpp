#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "control/responder.hpp"
#include "control/survey.hpp"
#include "link/exchange.hpp"
#include "link/link_ends.hpp"
#include "runs/run_folder.hpp"

namespace rankbar::detail {

/// Serves a rank's questions. Each rank answers those that come on the link. Rank 0 also runs the
/// surveys that its alerts and the `rankbar` command ask for, one at a time. While it is silent,
/// rank 1 does that, as far as it can see. One thread calls it at a time, and no call waits.
class RequestServer {
 public:
  struct Options {
    int rank = 0;
    int ranks = 1;
    LinkEnds link = {};
    std::shared_ptr<RunFolder> folder = nullptr;  // null if the command cannot ask
    double period = 1;                            // of the looks for the command's request
    Responder::TakeStack take_stack = nullptr;
    /// For `rankbar stop`. Returns whether the program has called should_stop.
    std::function<bool()> stop = [] { return false; };
    Worker::Runs runs = Worker::Runs::only_on_a_thread;
  };

  RequestServer(std::shared_ptr<LocalState> local, const Exchange& exchange, Options options);

  /// Does what is due, and returns when more will be. `coverage` is this rank's.
  double serve(double now, const Coverage& coverage);

  /// The survey begins once those before it are over. It is null until then.
  using Ticket = std::shared_ptr<std::unique_ptr<Survey>>;
  Ticket survey(const Question& question);

 private:
  struct Mailbox;
  struct Wanted {
    Question question;
    Ticket ticket;
    bool is_for_command = false;
  };

  void look_for_command(double now);
  void answer_command(Answer answer);
  std::vector<RankState> known_ranks(double now) const;
  std::vector<int> absent_ranks(const Coverage& coverage) const;
  void ask(int rank, const Question& question);
  void run_surveys(double now, const Coverage& coverage);

  const std::shared_ptr<LocalState> local_;
  const Exchange& exchange_;
  const Options options_;
  const std::shared_ptr<Mailbox> mailbox_;
  Responder responder_;
  Worker files_;
  std::deque<Wanted> wanted_;  // the first is under way
  double next_look_ = 1;
  std::optional<std::uint64_t> last_command_;
};

}  // namespace rankbar::detail

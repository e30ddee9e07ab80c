#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "exchange/requests.hpp"
#include "measure/local_state.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

struct CollectedStacks {
  double asked_at = 0;
  std::vector<StackGroup> groups;
  std::vector<int> missing;  // ranks that were asked, and have not answered
  bool is_over = false;      // no more answers will be added
};

/// The asking rank's part in a request: passes it on, and gathers the answers for the command and
/// the alerts.
class AnswerCollector {
 public:
  /// Either channel may be null.
  AnswerCollector(std::shared_ptr<LocalState> local, int rank, int ranks,
                  std::shared_ptr<RequestChannel> command, std::shared_ptr<RequestChannel> peers,
                  std::function<Answer(const Request&)> answer_to);

  /// May block, so it runs on a worker.
  void step(double now, bool looks_for_command);

  // For any thread.
  /// A later step makes this request, which is for stacks or an abort.
  void want(double now, const Request& request);
  std::int64_t unaware_of_abort() const { return unaware_of_abort_; }
  std::shared_ptr<const CollectedStacks> latest_stacks() const;
  /// The time between steps. Nothing while there is no request.
  std::optional<double> period() const;

 private:
  struct Collection {
    Request request;
    double asked_at = 0;
    bool is_own = false;
    std::vector<Answer> answers = {};  // by rank; with an empty payload until the rank has answered
  };
  struct Wanted {
    double since = 0;
    Request request;
  };

  bool start_next(double now, bool looks_for_command);
  void start(double now, const Request& request, bool is_own);
  bool add_answers(RequestChannel& from);
  void publish(bool is_over);

  const std::shared_ptr<LocalState> local_;
  const int rank_;
  const int ranks_;
  const std::shared_ptr<RequestChannel> command_;
  const std::shared_ptr<RequestChannel> peers_;
  const std::function<Answer(const Request&)> answer_to_;
  // Only `step` uses these.
  std::optional<std::uint64_t> last_in_directory_;
  std::optional<Collection> current_;

  std::atomic<std::int64_t> unaware_of_abort_{ranks_};  // set by `step`, read by any thread
  mutable std::mutex mutex_;
  std::optional<Wanted> wanted_;
  std::size_t awaited_ = 0;  // ranks in the current request
  std::shared_ptr<const CollectedStacks> stacks_;
};

}  // namespace rankbar::detail

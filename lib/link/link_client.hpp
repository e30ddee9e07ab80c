#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "link/invitation.hpp"
#include "link/link.hpp"

namespace rankbar::detail {

/// The end of the link on a rank other than 0. It tries all of rank 0's addresses, and keeps to the
/// first that answers.
class LinkClient : public Link {
 public:
  struct Options {
    int rank = 1;
    int ranks = 2;
    bool has_thread = true;
  };
  enum class State {
    uninvited,
    calling,
    connected,
    refused,  // another process is this rank there
    gone      // rank 0 has ended, or nothing listens at its addresses
  };
  /// What this rank knows of a rank 0 that has left its pings unanswered.
  struct Unanswered {
    double seconds = 0;
    bool is_on_this_host = false;  // and its socket is still open, so the network is not at fault
  };

  LinkClient(std::shared_ptr<const Clock> clock, const Options& options);

  /// Until it is connected, it tries the last few invitations at once: some may be an earlier
  /// run's.
  void offer(const Invitation& invitation);
  /// Of the invitation that has been answered, or else the last one.
  State state() const;
  State state_of(const LinkKey& key) const;
  /// The one that has been answered.
  std::optional<Invitation> invitation() const;
  /// Seconds for which it has called, if it has never had an answer and was not refused.
  double calling_for() const;
  void close() noexcept;

  void send(Topic topic, int to, std::string message, Delivery delivery) override;
  bool is_delivered(Topic topic, int to) const override;
  std::vector<Message> receive(Topic topic) override;
  void step() override;
  double next_step() const override;

  /// Whether a message is on its way to a rank 0 that answers.
  bool is_sending(Topic topic) const;
  /// Whether rank 0 has asked for a sign of life since the last call.
  bool take_ping();
  /// While it is on, rank 0 is pinged whenever it has not been heard for a second.
  void watch_rank_0(bool watches);
  std::optional<Unanswered> unanswered() const;

 private:
  struct Call {
    Invitation invitation;
    std::vector<DatagramSocket> sockets = {};  // once it is answered, the first is the one in use
    State state = State::calling;
    double since = 0;
  };

  static void open_sockets(Call& call);
  void ping(Call& call, double now);
  bool read(Call& call, double now);
  bool take(Call& call, std::string_view bytes, double now);
  std::optional<double> time_between_pings(double now) const;
  void flush(double now);

  const std::shared_ptr<const Clock> clock_;
  const Options options_;

  mutable std::mutex mutex_;  // guards all below
  Connection connection_;
  std::deque<Call> calls_;  // the newest is last
  bool is_answered_ = false;
  bool has_ended_ = false;    // at either end
  bool is_rerouted_ = false;  // and rank 0 has yet to answer on the one socket that is left
  bool rank_0_lacks_thread_ = false;
  bool watches_ = false;
  bool is_pinged_ = false;
  int unanswered_pings_ = 0;
  double heard_at_ = 0;
  double queued_at_ = 0;  // the last message, or its next pieces
  double pinged_at_ = -never;
  double first_pinged_at_ = 0;  // of those that are unanswered
  double next_ping_ = never;
  double next_flush_ = never;
  double asked_at_ = -never;
  std::array<std::optional<Message>, topic_count> inbox_;
};

}  // namespace rankbar::detail

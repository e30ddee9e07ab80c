#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "exchange/requests.hpp"
#include "exchange/rounds/transport.hpp"

namespace rankbar::detail {

/// Requests from rank 0 and answers to it, as point-to-point messages. The calls of RequestChannel
/// only use queues, so any thread may make them. Whoever steps the exchange moves the messages.
class MessageChannel : public RequestChannel {
 public:
  explicit MessageChannel(Topic topic = Topic::questions);

  bool may_block() const override { return false; }
  void send_request(const Request& request) override;
  std::vector<Answer> receive_answers() override;
  std::optional<Request> receive_request() override;
  void send_answers(int rank, const std::vector<Answer>& answers) override;

  /// Takes a message that the transport has received, if it is on this channel's topic.
  void accept(MessageType type, std::string_view body);
  /// Sends a limited number of the queued messages. Those of a stop all go at once, since ranks
  /// wait for them and this rank may not get here again.
  void send_some(Transport& transport);

 private:
  /// An answer is cut into chunks that fit a message. They may arrive in any order.
  struct ChunkHeader {
    std::uint64_t request = 0;
    std::int64_t rank = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;  // of the whole answer
  };
  struct PartialAnswer {
    std::string bytes;
    std::size_t received = 0;
  };

  const bool is_for_stop_;
  const MessageType request_type_;
  const MessageType answer_type_;

  std::mutex mutex_;
  std::optional<Request> request_;
  bool is_unsent_ = false;                         // on rank 0: the request is new
  std::deque<int> to_ask_;                         // on rank 0
  std::map<std::int64_t, PartialAnswer> partial_;  // on rank 0
  std::vector<Answer> answers_;                    // on rank 0
  std::vector<std::string> chunks_;                // on the other ranks, still to be sent
};

}  // namespace rankbar::detail

#include "exchange/allreduce/message_channel.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "record/bytes.hpp"

namespace rankbar::detail {

MessageChannel::MessageChannel(Topic topic)
    : is_for_stop_(topic == Topic::stop),
      request_type_(is_for_stop_ ? MessageType::stop_request : MessageType::request),
      answer_type_(is_for_stop_ ? MessageType::stop_answer : MessageType::answer_chunk) {}

void MessageChannel::send_request(const Request& request) {
  const std::lock_guard lock(mutex_);
  request_ = request;
  is_unsent_ = true;
  partial_.clear();
}

std::vector<Answer> MessageChannel::receive_answers() {
  const std::lock_guard lock(mutex_);
  return std::exchange(answers_, {});
}

std::optional<Request> MessageChannel::receive_request() {
  const std::lock_guard lock(mutex_);
  return request_;
}

void MessageChannel::send_answers(int rank, const std::vector<Answer>& answers) {
  constexpr std::size_t chunk_bytes = limits::message_bytes - 1 - sizeof(ChunkHeader);
  const std::string bytes = encode(answers);
  const std::lock_guard lock(mutex_);
  chunks_.clear();
  for (std::size_t offset = 0; offset < bytes.size(); offset += chunk_bytes) {
    ByteWriter out;
    out.put(answer_type_);
    out.put(ChunkHeader{answers.at(0).request, rank, offset, bytes.size()});
    chunks_.push_back(out.append(bytes.substr(offset, chunk_bytes)).bytes);
  }
}

void MessageChannel::accept(MessageType type, std::string_view body) {
  const std::lock_guard lock(mutex_);
  if (type == request_type_) {
    const Request request = decode_request(body);
    if (!is_for_stop_ || !request_ || request.id > request_->id) request_ = request;
  }
  if (type != answer_type_) return;
  ByteReader in{body};
  const auto header = in.take<ChunkHeader>();
  if (!request_ || header.request != request_->id) return;
  PartialAnswer& partial = partial_[header.rank];
  partial.bytes.resize(header.size);
  partial.bytes.replace(header.offset, in.rest.size(), in.rest);
  partial.received += in.rest.size();
  if (partial.received < header.size) return;
  std::ranges::move(decode_answers(partial.bytes), std::back_inserter(answers_));
  partial_.erase(header.rank);
}

void MessageChannel::send_some(Transport& transport) {
  constexpr std::size_t requests_a_step = 64;  // as many answers as rank 0 receives in one
  constexpr std::size_t most_chunks_in_flight = 4;
  const std::lock_guard lock(mutex_);
  if (request_ && std::exchange(is_unsent_, false)) {
    const std::vector<int> asked = request_->asked_ranks(transport.size());
    to_ask_.assign(asked.begin() + 1, asked.end());
  }
  if (request_ && !to_ask_.empty()) {
    transport.in_flight();  // finds the ranks that have received the last request
    const std::string message = ByteWriter().put(request_type_).bytes + encode(*request_);
    const std::size_t most = is_for_stop_ ? to_ask_.size() : requests_a_step;
    for (std::size_t left = std::min(to_ask_.size(), most); left > 0; --left) {
      // Questions must not pile up for a rank that is stopped.
      if (!is_for_stop_ && transport.is_sending_to(to_ask_.front())) {
        to_ask_.push_back(to_ask_.front());
      } else {
        transport.send(to_ask_.front(), message);
      }
      to_ask_.pop_front();
    }
  }
  for (; !chunks_.empty() && (is_for_stop_ || transport.in_flight() < most_chunks_in_flight);
       chunks_.pop_back())
    transport.send(0, std::move(chunks_.back()));
}

}  // namespace rankbar::detail

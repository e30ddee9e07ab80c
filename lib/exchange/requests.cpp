#include "exchange/requests.hpp"

#include <algorithm>
#include <random>

#include "record/bytes.hpp"
#include "record/limits.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view request_magic = "rankbar request\n";
constexpr std::string_view answers_magic = "rankbar answers\n";

}  // namespace

Request Request::make(RequestKind kind, std::span<const int> named) {
  std::random_device random;
  Request request{std::uniform_int_distribution<std::uint64_t>()(random), kind};
  std::copy_n(named.begin(), std::min(named.size(), request.named.size()), request.named.begin());
  return request;
}

bool Request::asks(int rank, int ranks) const {
  if (kind == RequestKind::stop) return rank == 0;
  // Blocks of neighbours that are spread over the job keep the lists of ranks short.
  constexpr int blocks = 16;
  const int spacing = (ranks + blocks - 1) / blocks;
  return kind != RequestKind::stacks || rank % spacing < limits::ranks_asked_for_stacks / blocks ||
         std::ranges::count(named, rank) > 0;
}

std::vector<int> Request::asked_ranks(int ranks) const {
  std::vector<int> asked;
  for (int rank = 0; rank < ranks; ++rank) {
    if (asks(rank, ranks)) asked.push_back(rank);
  }
  return asked;
}

double request_period(std::int64_t processes) {
  return std::max(1.0, static_cast<double>(processes) / 50);
}

std::string encode(const Request& request) {
  return with_header(request_magic, ByteWriter().put(request).bytes);
}

Request decode_request(std::string_view bytes) {
  return after_header(request_magic, bytes).take<Request>();
}

std::string encode(const std::vector<Answer>& answers) {
  ByteWriter out;
  for (const Answer& one : answers)
    out.put(one.request).put(one.rank).put(one.pid).put_text(one.host).put_text(one.payload);
  return with_header(answers_magic, out.bytes);
}

std::vector<Answer> decode_answers(std::string_view bytes) {
  std::vector<Answer> answers;
  for (ByteReader in = after_header(answers_magic, bytes); !in.rest.empty();) {
    answers.push_back(
        {in.take<std::uint64_t>(), in.take<int>(), in.take<int>(), in.take_text(), in.take_text()});
  }
  return answers;
}

}  // namespace rankbar::detail

#include "control/requests.hpp"

#include <algorithm>
#include <random>

#include "record/bytes.hpp"

namespace rankbar::detail {

namespace {

constexpr std::string_view question_magic = "rankbar request\n";
constexpr std::string_view answer_magic = "rankbar answer\n";

}  // namespace

Request Request::make(RequestKind kind, std::int64_t value) {
  std::random_device random;
  return {std::uniform_int_distribution<std::uint64_t>()(random), kind, value};
}

double request_period(std::int64_t tasks) { return std::max(1.0, static_cast<double>(tasks) / 50); }

std::string encode(const Question& question) {
  return with_header(question_magic,
                     ByteWriter().put(question.request).append(encode(question.ranks)).bytes);
}

Question decode_question(std::string_view bytes) {
  ByteReader in = after_header(question_magic, bytes);
  return {in.take<Request>(), decode_rank_states(in.rest)};
}

std::string encode(const Answer& answer) {
  return with_header(
      answer_magic,
      ByteWriter().put(answer.request).put(answer.value).append(encode(answer.ranks)).bytes);
}

Answer decode_answer(std::string_view bytes) {
  ByteReader in = after_header(answer_magic, bytes);
  return {in.take<std::uint64_t>(), in.take<std::int64_t>(), decode_rank_states(in.rest)};
}

}  // namespace rankbar::detail

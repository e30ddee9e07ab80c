#include "control/request_server.hpp"

#include <mutex>

#include "control/request_files.hpp"

namespace rankbar::detail {

/// What the workers leave for the server, which they may outlive.
struct RequestServer::Mailbox {
  std::mutex mutex;
  std::optional<Question> command;
  std::vector<Answer> own_answers;
};

RequestServer::RequestServer(std::shared_ptr<LocalState> local, const Exchange& exchange,
                             Options options)
    : local_(std::move(local)),
      exchange_(exchange),
      options_(std::move(options)),
      mailbox_(std::make_shared<Mailbox>()),
      responder_(local_, options_.rank, options_.take_stack, options_.runs),
      files_(options_.runs) {}

RequestServer::Ticket RequestServer::survey(const Question& question) {
  return wanted_.emplace_back(Wanted{question, std::make_shared<Ticket::element_type>()}).ticket;
}

void RequestServer::answer_command(Answer answer) {
  files_.post([folder = options_.folder, answer = std::move(answer)] {
    try {
      write_answer(folder->known_path(), answer);
    } catch (const std::exception&) {
      // The command says that it has had no answer.
    }
  });
}

void RequestServer::look_for_command(double now) {
  if (now >= next_look_) {
    next_look_ = now + options_.period;
    files_.post_latest([folder = options_.folder, mailbox = mailbox_] {
      try {
        std::optional<Question> question = read_own_request(folder->known_path());
        const std::lock_guard lock(mailbox->mutex);
        mailbox->command = std::move(question);
      } catch (const std::exception&) {
        // A damaged request asks for nothing.
      }
    });
  }
  std::unique_lock lock(mailbox_->mutex);
  const std::optional<Question> question = std::exchange(mailbox_->command, std::nullopt);
  lock.unlock();
  if (!question || std::exchange(last_command_, question->request.id) == question->request.id)
    return;
  if (question->request.kind == RequestKind::stop) {
    if (options_.rank == 0) answer_command({question->request.id, options_.stop() ? 1 : 0});
    return;
  }
  answer_command({question->request.id, answer_follows});
  // The request that this one has replaced is no longer waited for.
  std::erase_if(wanted_, [](const Wanted& one) { return one.is_for_command && !*one.ticket; });
  survey(*question);
  wanted_.back().is_for_command = true;
}

std::vector<RankState> RequestServer::known_ranks(double now) const {
  std::vector<RankState> ranks;
  ranks.reserve(static_cast<std::size_t>(options_.ranks));
  const std::lock_guard lock(local_->mutex);
  for (int number = 0; number < options_.ranks; ++number) {
    RankState& rank = ranks.emplace_back(
        RankState{number, local_->locations.host_of(number), local_->locations.pid_of(number)});
    if (const auto last = exchange_.last_update_of(number)) {
      rank.row = row_of(last->snapshot, local_->labels);
      rank.age = now - last->time;
    }
  }
  return ranks;
}

std::vector<int> RequestServer::absent_ranks(const Coverage& coverage) const {
  const std::shared_ptr<LinkServer>& server = options_.link.server;
  std::vector<int> absent;
  for (int rank = 0; rank < options_.ranks; ++rank) {
    if (rank != options_.rank &&
        (!server || !server->has_heard(rank) || std::ranges::binary_search(coverage.silent, rank) ||
         std::ranges::binary_search(coverage.unreachable, rank)))
      absent.push_back(rank);
  }
  return absent;
}

void RequestServer::ask(int rank, const Question& question) {
  if (rank == options_.rank) {
    responder_.answer(question, [mailbox = mailbox_](const Answer& answer) {
      const std::lock_guard lock(mailbox->mutex);
      mailbox->own_answers.push_back(answer);
    });
  } else if (options_.link.server) {
    options_.link.server->send(Topic::question, rank, encode(question), Delivery::confirmed);
  }
}

void RequestServer::run_surveys(double now, const Coverage& coverage) {
  std::vector<Link::Message> answers;
  if (options_.link.server) answers = options_.link.server->receive(Topic::question);
  if (wanted_.empty()) return;
  const Wanted& wanted = wanted_.front();
  std::unique_ptr<Survey>& survey = *wanted.ticket;
  if (!survey) {
    survey = std::make_unique<Survey>(
        wanted.question, known_ranks(now), absent_ranks(coverage),
        [this](int rank, const Question& question) { ask(rank, question); }, now);
  }
  for (const Link::Message& answer : answers)
    survey->take(answer.from, decode_answer(answer.bytes), now);
  std::unique_lock lock(mailbox_->mutex);
  for (Answer& own : std::exchange(mailbox_->own_answers, {}))
    survey->take(options_.rank, std::move(own), now);
  lock.unlock();
  survey->step(now);
  if (!survey->is_over()) return;
  if (wanted.is_for_command) answer_command({wanted.question.request.id, 0, survey->ranks()});
  wanted_.pop_front();
}

double RequestServer::serve(double now, const Coverage& coverage) {
  if (const auto& client = options_.link.client) {
    for (const Link::Message& message : client->receive(Topic::question)) {
      responder_.answer(decode_question(message.bytes), [client](const Answer& answer) {
        client->send(Topic::question, 0, encode(answer), Delivery::confirmed);
      });
    }
  }
  const bool takes_commands = options_.rank == 0 || coverage.silent == std::vector{0};
  if (takes_commands && options_.folder) look_for_command(now);
  run_surveys(now, coverage);
  return wanted_.empty() ? never : now + 0.03;
}

}  // namespace rankbar::detail

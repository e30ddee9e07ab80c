#include "control/responder.hpp"

#include "os/process.hpp"

namespace rankbar::detail {

RankState Responder::own_row() const {
  const auto [own, labels] = local_->preview({});
  const std::lock_guard lock(local_->mutex);
  return {rank_, host_name(), local_->pid, row_of(own, labels, local_->last_waits())};
}

void Responder::answer(const Question& question, const std::function<void(const Answer&)>& reply) {
  if (question.request.kind != RequestKind::stacks)
    return reply({question.request.id, 0, {own_row()}});
  worker_.post_latest([question, reply, take_stack = take_stack_, own = rank_] {
    try {
      Answer answer{question.request.id, 0, question.ranks};
      const MayStop may_stop = question.request.value == 1 ? MayStop::yes : MayStop::no;
      for (RankState& rank : answer.ranks)
        rank.stack =
            take_stack(rank.rank == own ? std::nullopt : std::optional(rank.pid), may_stop);
      reply(answer);
    } catch (const std::exception&) {
      // Whoever has asked says which ranks have not answered. The job has no use for a warning.
    }
  });
}

}  // namespace rankbar::detail

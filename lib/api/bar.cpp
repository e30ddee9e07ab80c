#include "rankbar/bar.hpp"

#include <variant>

#include "api/access.hpp"

namespace rankbar {
namespace {

using detail::Access;
using detail::Pass;

template <class Body>
auto with_pass(const std::shared_ptr<Pass>& pass, Body body) noexcept -> decltype(body(*pass)) {
  if (!pass) return decltype(body(*pass))();
  return detail::catch_all(*pass->registry, [&] { return body(*pass); });
}

}  // namespace

Bar::Bar(Bar&& other) noexcept
    : cells_(std::exchange(other.cells_, &detail::no_cells())), pass_(std::move(other.pass_)) {}

Bar& Bar::operator=(Bar&& other) noexcept {
  Bar taken(std::move(other));
  std::swap(cells_, taken.cells_);
  std::swap(pass_, taken.pass_);
  return *this;
}

Bar::~Bar() {
  with_pass(pass_, [](Pass& pass) {
    pass.registry->end(pass, std::uncaught_exceptions() > pass.exceptions_at_open);
  });
}

void Bar::cover_to(double position) const noexcept {
  if (!pass_) return;
  constexpr auto relaxed = std::memory_order_relaxed;
  add(0);  // like any counting call, this advances the rounds in polled mode
  if (!detail::is_finite(position)) return;
  pass_->covered_offset.store(detail::clamp_to_safe_range(position) - pass_->tally.covered(),
                              relaxed);
  pass_->positions_given.store(pass_->positions_given.load(relaxed) + 1, relaxed);
}

void Bar::set_total(std::int64_t total) const noexcept {
  with_pass(pass_, [&](Pass& pass) { pass.registry->set_total(pass, total); });
}

void Bar::residual(double value) const noexcept {
  with_pass(pass_, [&](Pass& pass) { pass.registry->set_residual(pass, value); });
}

void Bar::set_label(std::string_view label) const noexcept {
  with_pass(pass_, [&](Pass& pass) { pass.registry->set_label(pass, label); });
}

Counter Bar::counter(std::string_view name) const noexcept {
  return with_pass(pass_, [&](Pass& pass) {
    return Access::counter(pass.registry->metric(pass, detail::NameKind::counter, name));
  });
}

Gauge Bar::gauge(std::string_view name) const noexcept {
  return with_pass(pass_, [&](Pass& pass) {
    return Access::gauge(pass.registry->metric(pass, detail::NameKind::gauge, name));
  });
}

void Bar::finish() const noexcept {
  with_pass(pass_, [](Pass& pass) { pass.registry->end(pass, false); });
}

bool Bar::should_stop() const noexcept { return detail::should_stop<std::monostate>(*this); }

void Bar::stop() const noexcept {
  with_pass(pass_, [](Pass& pass) { pass.registry->stop(pass); });
}

void Bar::fail() const noexcept {
  with_pass(pass_, [](Pass& pass) { pass.registry->end(pass, true); });
}

Phase Bar::begin_tracking(std::optional<std::int64_t> length) const noexcept {
  return with_pass(pass_, [&](Pass& pass) {
    if (length) pass.registry->suggest_total(pass, *length);
    return Access::phase(detail::fetch_phase);
  });
}

Phase::Phase(Phase&& other) noexcept
    : cell_(std::exchange(other.cell_, nullptr)), outer_(other.outer_) {}

Phase::~Phase() {
  if (cell_ != nullptr) detail::phases::release(*cell_, outer_);
}

}  // namespace rankbar

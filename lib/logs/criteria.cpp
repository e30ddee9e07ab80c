#include "logs/criteria.hpp"

#include <re2/re2.h>

#include <span>
#include <utility>

namespace rankbar::cli {

Criteria::Entry* Criteria::Entries::named(std::string_view name) {
  const ShortText<48> key(name);
  for (Entry& entry : std::span(all).first(size)) {
    if (entry.name.view() == key.view()) return &entry;
  }
  return size < all.size() ? &(all.at(size++) = {key}) : nullptr;
}

std::optional<double> Criteria::target_for(std::string_view name) const {
  std::optional<double> found;
  for (const Entry& target : std::span(targets_.all).first(targets_.size)) {
    if (target.name.view() == name) return target.value;
    const RE2 fields("(?:" + std::string(target.name.view()) + ")[xyz]{0,2}", RE2::Quiet);
    if (RE2::FullMatch({name.data(), name.size()}, fields)) found = target.value;
  }
  return found;
}

void Criteria::set_target(std::string_view name, double target) {
  Entry* entry = target > 0 ? targets_.named(name) : nullptr;
  if (entry == nullptr || std::exchange(entry->value, target) == target) return;
  for (Entry& residual : std::span(residuals_.all).first(residuals_.size))
    residual.target = target_for(residual.name.view());
}

void Criteria::add_targets_of(const Criteria& others) {
  for (const Entry& target : std::span(others.targets_.all).first(others.targets_.size)) {
    if (!target_for(target.name.view())) set_target(target.name.view(), target.value);
  }
}

Criteria::Entry* Criteria::residual_named(std::string_view name) {
  const std::size_t before = residuals_.size;
  Entry* entry = residuals_.named(name);
  if (residuals_.size > before) entry->target = target_for(name);
  return entry;
}

void Criteria::set_residual(std::string_view name, double residual) {
  if (Entry* entry = residual_named(name)) entry->value = residual;
}

void Criteria::set_first_residual(std::string_view field, double residual) {
  Entry* entry = targets_.size > 0 ? residual_named(field) : nullptr;
  if (entry != nullptr && !std::exchange(entry->is_of_this_step, true)) entry->value = residual;
}

void Criteria::start_step() {
  for (Entry& residual : std::span(residuals_.all).first(residuals_.size))
    residual.is_of_this_step = false;
}

Convergence Criteria::worst() const {
  Convergence worst;
  if (targets_.size > 0) worst.target = targets_.all[0].value;
  for (const Entry& one : std::span(residuals_.all).first(residuals_.size)) {
    if (!one.target && one.name.view().empty() && targets_.size == 0) worst.residual = one.value;
    if (one.target &&
        !(worst.residual && one.value / *one.target <= *worst.residual / *worst.target))
      worst = {one.value, one.target};
  }
  return worst;
}

}  // namespace rankbar::cli

#pragma once

#include <functional>
#include <optional>
#include <string_view>

namespace rankbar::cli {

/// The value of a word in a formula, such as v_steps or dt. Nothing if it is not known.
using ValueOfWord = std::function<std::optional<double>(std::string_view)>;

/// The value of a formula in the language of LAMMPS's `variable ... equal` and `if`. Nothing if it
/// needs what only the running program knows, such as a temperature or a random number.
std::optional<double> evaluate_formula(std::string_view formula, const ValueOfWord& value_of);

}  // namespace rankbar::cli

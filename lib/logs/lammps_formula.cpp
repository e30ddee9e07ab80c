#include "logs/lammps_formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

namespace rankbar::cli {
namespace {

constexpr double unknown_value = std::numeric_limits<double>::quiet_NaN();

struct Operator {
  std::string_view sign;
  int precedence;
  double (*apply)(double, double);
};

constexpr double truth(bool holds) { return holds ? 1 : 0; }

// A sign comes before any that is its start. All of them group from the left, also the power.
const std::array<Operator, 14> operators{{
    {"||", 1, [](double a, double b) { return truth(a != 0 || b != 0); }},
    {"&&", 2, [](double a, double b) { return truth(a != 0 && b != 0); }},
    {"==", 3, [](double a, double b) { return truth(a == b); }},
    {"!=", 3, [](double a, double b) { return truth(a != b); }},
    {"<=", 4, [](double a, double b) { return truth(a <= b); }},
    {">=", 4, [](double a, double b) { return truth(a >= b); }},
    {"<", 4, [](double a, double b) { return truth(a < b); }},
    {">", 4, [](double a, double b) { return truth(a > b); }},
    {"+", 5, [](double a, double b) { return a + b; }},
    {"-", 5, [](double a, double b) { return a - b; }},
    {"*", 6, [](double a, double b) { return a * b; }},
    {"/", 6, [](double a, double b) { return a / b; }},
    {"%", 6, [](double a, double b) { return std::fmod(a, b); }},
    {"^", 7, [](double a, double b) { return std::pow(a, b); }},
}};

double call_function(std::string_view name, double argument) {
  static const std::map<std::string_view, double (*)(double)> functions{
      {"abs", std::fabs},    {"ceil", std::ceil}, {"cos", std::cos},   {"exp", std::exp},
      {"floor", std::floor}, {"ln", std::log},    {"log", std::log10}, {"round", std::round},
      {"sin", std::sin},     {"sqrt", std::sqrt}};
  const auto found = functions.find(name);
  return found == functions.end() ? unknown_value : found->second(argument);
}

// NOLINTBEGIN(misc-no-recursion): formulas nest, and `depth_` bounds that
class FormulaParser {
 public:
  FormulaParser(std::string_view text, const ValueOfWord& value_of)
      : rest_(text), value_of_(value_of) {}

  double whole() {
    const double value = expression(0);
    return take("") && rest_.empty() ? value : unknown_value;
  }

 private:
  bool take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  double expression(int weaker_than) {
    double value = operand();
    while (!std::isnan(value) && take("")) {
      const auto* next = std::ranges::find_if(
          operators, [&](const Operator& one) { return rest_.starts_with(one.sign); });
      if (next == operators.end() || next->precedence <= weaker_than || !take(next->sign)) break;
      const double right = expression(next->precedence);
      value = std::isnan(right) ? right : next->apply(value, right);
    }
    return value;
  }

  double in_parentheses() {
    const double value = expression(0);
    return take(")") ? value : unknown_value;
  }

  double operand() {
    constexpr int most_operands = 1000;
    if (++depth_ > most_operands) return unknown_value;
    if (take("(")) return in_parentheses();
    if (take("-")) return -operand();
    if (take("!")) {
      const double value = operand();
      return std::isnan(value) ? value : truth(value == 0);
    }
    const auto is_in_word = [](unsigned char one) { return std::isalnum(one) != 0 || one == '_'; };
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (word.empty() || (word[0] >= '0' && word[0] <= '9')) {
      double number = unknown_value;
      rest_ = {std::from_chars(rest_.begin(), rest_.end(), number).ptr, rest_.end()};
      return number;
    }
    rest_.remove_prefix(word.size());
    if (take("(")) return call_function(word, in_parentheses());
    return word == "PI" ? std::numbers::pi : value_of_(word).value_or(unknown_value);
  }

  std::string_view rest_;
  const ValueOfWord& value_of_;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<double> evaluate_formula(std::string_view formula, const ValueOfWord& value_of) {
  const double value = FormulaParser(formula, value_of).whole();
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace rankbar::cli

#pragma once

#include <cstdint>
#include <optional>

#include "bindings.hpp"

namespace rankbar::python {

/// The base class of rankbar._tqdm_mirror.Count: what `update` and a loop need for each item of a
/// tqdm bar. They do here what tqdm does between two draws, in less time than tqdm takes, and call
/// Python for all else. The GIL guards it.
///
/// A call that returns false or null has set a Python exception.
struct TqdmCount {
  /// tqdm's `update`.
  static PyObject* update(PyObject* tqdm, PyObject* amount);

  /// For each item of a loop over the bar whose body has ended.
  bool step(PyObject* tqdm) {
    ++loop_items;
    if (is_plain) advance_to(whole_loop_start + loop_items);
    return --items_until_check > 0 || check_loop(tqdm);
  }

  /// tqdm's `n`, or where the loop stands if that is further.
  nb::object position(PyObject* attributes) const;

  /// Some bar may be behind its tqdm. The inspection thread then has Python bring it up to date.
  static inline bool any_is_behind = false;

  nb::object bar_object;
  NativeBar* bar = nullptr;  // null if nothing is shown
  /// Whether the bar's count is `n`, and both are whole numbers. Then each item goes to the bar at
  /// once. Otherwise Python brings the bar up to date, several times a second.
  bool is_plain = false;
  std::int64_t counted = 0;  // the `n` at which a plain bar stands
  nb::object total;          // tqdm's, when Python last saw it
  bool is_open = true;
  bool is_silent = true;      // tqdm draws nothing
  bool keeps_n = false;       // `n` counts even while tqdm's own would not
  bool has_hidden_n = false;  // tqdm's `n` must stand still, so the count is kept beside it
  nb::object loop_start;      // `n` when the running loop began; invalid outside one
  std::int64_t whole_loop_start = 0;
  std::int64_t loop_items = 0;
  std::int64_t items_until_check = 0;

 private:
  void advance_to(std::int64_t n) {
    if (n > counted) bar->add(n - std::exchange(counted, n));
  }
  bool check_loop(PyObject* tqdm);
  bool is_follow_due();
  bool is_too_early_to_draw() const;
  bool is_draw_due(PyObject* attributes, double n);

  double next_follow_ = 0;
  double draws_after_ = 0;
};

}  // namespace rankbar::python

#pragma once

// Included by bar.hpp, after Bar.

#include <cstdint>
#include <exception>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

namespace rankbar::detail {

template <class Range, class = void>
inline constexpr bool has_size = false;
template <class Range>
inline constexpr bool has_size<Range, std::void_t<decltype(std::size(std::declval<Range&>()))>> =
    true;

/// What Bar::track returns: a range for one range-based for loop. It owns a temporary range and
/// refers to any other.
template <class Range>
class Tracked {
 public:
  Tracked(const Bar& bar, Range&& range) : bar_(bar), range_(std::forward<Range>(range)) {}
  Tracked(Bar&& bar, Range&& range)
      : owned_(std::move(bar)), bar_(owned_), range_(std::forward<Range>(range)) {}
  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;
  /// Counts an item whose loop body was left by `break` or `return`, but not by an exception.
  ~Tracked() {
    if (in_body_ && std::uncaught_exceptions() == exceptions_) bar_.add();
  }

  template <class Inner>
  struct End {
    Inner inner;
  };

  template <class Inner>
  class Iterator {
   public:
    Iterator(Inner inner, Tracked& loop)
        : inner_(std::move(inner)), loop_(&loop), phase_(&*loop.phase_) {}

    // A lazy range may do its reading in any of these three, so "fetch" spans them all.
    decltype(auto) operator*() {
      const EnterBody when_read{*phase_};
      loop_->in_body_ = true;
      return *inner_;
    }
    Iterator& operator++() {
      loop_->in_body_ = false;
      loop_->bar_.add();
      phase_->change_to(fetch_phase);
      ++inner_;
      return *this;
    }
    template <class Last>
    bool operator!=(const End<Last>& end) {
      return inner_ != end.inner;
    }

   private:
    Inner inner_;
    Tracked* loop_;
    const Phase* phase_;
  };

  auto begin() {
    std::optional<std::int64_t> length;
    if constexpr (has_size<Range>) length = static_cast<std::int64_t>(std::size(range_));
    static_cast<void>(phase_.emplace(bar_.begin_tracking(length)));  // or nvcc warns
    using std::begin;
    return Iterator<decltype(begin(range_))>(begin(range_), *this);
  }
  auto end() {
    using std::end;
    return End<decltype(end(range_))>{end(range_)};
  }

 private:
  struct EnterBody {
    const Phase& phase;
    ~EnterBody() { phase.change_to(body_phase); }
  };

  Bar owned_;
  const Bar& bar_;
  Range range_;
  std::optional<Phase> phase_;
  bool in_body_ = false;
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace rankbar::detail

#pragma once

#include <vector>

#include "link/invitation.hpp"
#include "record/update.hpp"

namespace rankbar::detail {

/// The longest time between two of a rank's looks for the invitation, unless the job is very large.
inline constexpr double longest_search_period = 2;

/// Where ranks that have had no handshake find rank 0's invitation. Nothing makes such ranks run at
/// the same time, so one that ends while there is no rank 0 to hear it leaves its last update here.
/// One thread calls it at a time, and no call waits.
class MeetingPlace {
 public:
  virtual ~MeetingPlace() = default;

  // On rank 0.
  virtual void post(const Invitation& invitation) = 0;
  /// The updates that earlier looks have found. It looks again if `period` has passed, and with a
  /// `period` of zero even if a look is under way.
  virtual std::vector<Update> collect(double now, double period) = 0;
  /// Whether some rank was looking for the invitation before it was posted.
  virtual bool was_awaited() const = 0;
  /// Takes the invitation down. `unfinished` is all that rank 0 knows, if some rank has not closed.
  virtual void take_down(std::vector<Update> unfinished) = 0;

  // On the other ranks.
  /// Offers the rank's LinkClient what it finds. Returns whether an answer may yet come of that.
  virtual bool search(double now, bool is_urgent) = 0;
  virtual void leave(Update last) = 0;

  /// Whether what the calls above have begun is still under way.
  virtual bool is_busy() const = 0;
  /// Whether anything has ever worked.
  virtual bool has_worked() const = 0;
};

}  // namespace rankbar::detail

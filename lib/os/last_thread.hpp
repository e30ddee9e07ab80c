#pragma once

namespace rankbar::detail {

/// A process whose `main` calls pthread_exit ends when its last thread does. Call this after
/// starting a thread: the process then exits with code 0 once only rankbar's threads are left.
void exit_with_programs_last_thread() noexcept;

}  // namespace rankbar::detail

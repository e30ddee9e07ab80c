#pragma once

#include <sys/types.h>

namespace rankbar::cli {

/// From now on a crash in one of this process's other threads stops only that thread, since the end
/// of this process would be the program's too. The thread may hold any lock, so the main thread
/// must take none. Call it after the program has started, on the thread whose own threads are to be
/// guarded.
void contain_faults(pid_t program);

bool has_faulted() noexcept;

}  // namespace rankbar::cli

#pragma once

namespace rankbar::cli {

/// The whole life of the idle child of ProgramProcess, in which all signals are blocked. For each
/// signal number that it reads from `socket`, it writes that number back if it has just got that
/// signal, and its negative if not.
[[noreturn]] void listen_for_signals(int socket);

}  // namespace rankbar::cli

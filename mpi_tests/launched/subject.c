// Usage: subject LINES EXIT_CODE [SIGNAL...]
// The program of pairs.py. It prints half of its steps, makes the file "ready", waits for the file
// "go", and prints the rest. It notes each of the given signals in the file "signals".

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int signals_file;

static void note(int number) {
  const char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};
  if (write(signals_file, line, sizeof line) < 0) _exit(99);
}

static void print_steps(long from, long to) {
  for (long step = from; step < to; ++step) {
    printf("step %ld\n", step);
    if (step % 97 == 0) fprintf(stderr, "note %ld\n", step);
  }
}

int main(int argc, char** argv) {
  const long lines = strtol(argv[1], NULL, 10);
  // Above the standard descriptors, of which one may be closed.
  const int opened = open("signals", O_WRONLY | O_CREAT | O_APPEND, 0600);
  signals_file = fcntl(opened, F_DUPFD, 3);
  close(opened);
  const struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  for (int i = 3; i < argc; ++i) sigaction((int)strtol(argv[i], NULL, 10), &action, NULL);
  print_steps(0, lines / 2);
  close(open("ready", O_WRONLY | O_CREAT, 0600));
  while (access("go", F_OK) != 0) usleep(5000);
  print_steps(lines / 2, lines);
  return fflush(stdout) != 0 || ferror(stdout) ? 1 : (int)strtol(argv[2], NULL, 10);
}

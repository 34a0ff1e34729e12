/* A library that takes the process's signals as it is loaded, as the compilers in drivers do. */
#include <signal.h>

static void on_signal(int number) {
  (void)number;
}

__attribute__((constructor)) static void take_signals(void) {
  const int numbers[] = {SIGINT, SIGTERM, SIGPIPE, SIGUSR1, SIGRTMIN + 1};
  for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
    (void)signal(numbers[i], on_signal);
}

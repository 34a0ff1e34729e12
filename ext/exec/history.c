#include "exec/history.h"

#include <stdlib.h>

enum {
  HISTORIES = 512
};

/* Without memory, nothing is learnt. */
struct history *history_of(struct connection *connection, uint64_t shape) {
  static _Thread_local struct history forgotten;
  if (!connection->histories)
    connection->histories = calloc(HISTORIES, sizeof *connection->histories);
  struct history *history =
      connection->histories ? &connection->histories[shape % HISTORIES] : &forgotten;
  if (history->shape != shape || history == &forgotten)
    *history = (struct history){.shape = shape, .correction = 1};
  return history;
}

#include "exec/engine.h"

static int decline(struct error *error) {
  return error_set(error, SIEVE_DECLINED, "the block has no plan");
}

int engine_consider(struct connection *connection, const struct block *block, struct error *error) {
  (void)block;
  return connection->offload == OFFLOAD_NEVER ? decline(error) : SQLITE_OK;
}

int engine_open(struct connection *connection, const struct block *block,
                struct parameters parameters, struct engine_cursor **cursor, struct error *error) {
  (void)connection, (void)block, (void)parameters, (void)cursor;
  return decline(error);
}

int engine_next(struct engine_cursor *cursor, const struct value **row, struct error *error) {
  (void)cursor, (void)row, (void)error;
  return SQLITE_DONE;
}

void engine_close(struct engine_cursor *cursor) {
  (void)cursor;
}

int engine_explain(struct connection *connection, const struct block *block,
                   struct parameters parameters, struct report *report, struct error *error) {
  (void)connection, (void)block, (void)parameters, (void)report;
  return decline(error);
}

#include "exec/cost.h"

enum {
  FEW_ROWS = 20000
};

int cost_consider(struct connection *connection, const struct block *block, struct error *error) {
  if (connection->offload != OFFLOAD_AUTO)
    return SQLITE_OK;
  int64_t rows = 0;
  for (int i = 0; i < block->relation_count; i++) {
    struct source_table *table = block->relations[i]->table;
    struct source *source = NULL;
    int status = table ? table->open(table, &source, error) : SQLITE_OK;
    if (status != SQLITE_OK)
      return status;
    rows += source ? source->rows : 0;
    source_release(source);
  }
  if (rows < FEW_ROWS)
    return error_set(error, SIEVE_DECLINED, "SQLite is quicker for %lld rows", (long long)rows);
  return SQLITE_OK;
}

int cost_decide(const struct plan_request *request, bool running) {
  (void)request, (void)running;
  return SQLITE_OK;
}

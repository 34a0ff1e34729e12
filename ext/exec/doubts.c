#include "exec/doubts.h"

#include "base/hash.h"
#include "plan/input.h"

#include <string.h>

static void hash_expr(void *context, const struct expr *expr) {
  struct hash *hash = context;
  int numbers[] = {expr->kind, expr->index};
  const char *text = expr->kind == EXPR_COLUMN ? expr->relation->sql : expr->text;
  *hash = hash_extend(*hash, numbers, sizeof numbers);
  if (text)
    *hash = hash_extend(*hash, text, strlen(text));
}

static uint64_t hash_block(const struct block *block) {
  struct hash hash = {0};
  block_visit(block, hash_expr, &hash);
  return hash.low;
}

void doubts_note(struct connection *connection, const struct block *block) {
  connection->doubts[connection->doubt_count++ % COUNT_OF(connection->doubts)] = hash_block(block);
}

bool doubts_recall(const struct connection *connection, const struct block *block) {
  if (connection->doubt_count == 0)
    return false;
  uint64_t hash = hash_block(block);
  for (int i = 0; i < COUNT_OF(connection->doubts); i++)
    if (connection->doubts[i] == hash)
      return true;
  return false;
}

/* A translation: one statement's text, parsed and resolved, with the blocks that have been bound
 * from it. It depends on the schema, but not on data, parameters or settings. Which of its blocks
 * to compile is chosen again each time the statement is rewritten. */
#ifndef SIEVE_REWRITE_TRANSLATION_H
#define SIEVE_REWRITE_TRANSLATION_H

#include "base/hash.h"
#include "front/bind.h"

/* What became of one core. */
struct candidate {
  bool tried;
  const struct binding *binding; /* NULL if it cannot be a block, for `reason` */
  const char *reason;
  bool verified; /* SQLite has accepted the binding's SQL */
  bool accepted; /* by engine_consider(), under this `offload` */
  enum offload offload;
  /* Of all that a rewritten statement takes for granted about the block. */
  int64_t fingerprint;
};

/* What runs have shown of a statement that began as a block with a tail. */
enum result_size {
  RESULT_FEW_ROWS,
  RESULT_MANY_ROWS, /* which a derivation sorts and hands out sooner */
  RESULT_NEEDS_TAIL /* but that has declined */
};

struct translation {
  int references;
  struct connection *connection;
  struct schema *schema;
  struct arena arena;
  const char *sql;
  size_t length;
  struct resolution *resolution; /* NULL if Sieve cannot read the statement, for `reason` */
  const char *reason;
  int64_t authorized;           /* when the authorizer last allowed it; see rewrite/block_table.c */
  struct candidate *candidates; /* by the core's number, and then the statement's own SELECT */
  enum result_size result_size;

  /* For rewrite/rewrite.c: the latest choice of blocks, and the text that it gave. */
  struct hash choice;
  char *rewritten;
  int visit;
};

/* `sql` is one statement that SQLite has accepted. The translation has one reference. */
MUST_USE int translation_create(struct connection *connection, struct schema *schema,
                                const char *sql, struct translation **result, struct error *error);
struct translation *translation_retain(struct translation *translation);
void translation_release(void *translation); /* takes NULL */

/* Binds a core on first use. Declines if it cannot be a block. With no core, it binds the statement
 * as a derivation. */
MUST_USE int translation_bind(struct translation *translation, struct core *core,
                              struct candidate **result, struct error *error);

static inline int candidate_number(const struct translation *translation, const struct core *core) {
  return core ? core->number : translation->resolution->core_count;
}

#endif

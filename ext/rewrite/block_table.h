/* The table-valued functions through which a rewritten statement reads its blocks.
 *
 * A call carries the user's statement, the number of a core in it, a fingerprint and the
 * parameters, and no pointer. Each run looks the statement up again, so it sees the schema as it is
 * then, and it fails if the text around it no longer fits. */
#ifndef SIEVE_REWRITE_BLOCK_TABLE_H
#define SIEVE_REWRITE_BLOCK_TABLE_H

#include "rewrite/translation.h"

/* The call for a bound core, with parameters as ?N. Under offload=always, one that is `required`
 * fails where another would fall back. Runs inside arena_run(). */
const char *block_table_call(struct translation *translation, struct arena *arena,
                             const struct core *core, bool required);

#endif

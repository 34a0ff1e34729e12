/* The binder: makes a block of one resolved core, and says how the rest of the core, its tail, will
 * read the block's rows. */
#ifndef SIEVE_FRONT_BIND_H
#define SIEVE_FRONT_BIND_H

#include "front/derivation.h"
#include "front/resolve.h"

/* A block's outputs are columns of this name and a number, in a table of that name and the core's.
 */
#define OUTPUT_PREFIX "sieve_c"
#define BLOCK_PREFIX "sieve_b"

/* In a block's own SQL, a relation has this name and its number. */
#define RELATION_PREFIX "sieve_r"

struct binding {
  struct block *block;
  const struct derivation *derivation; /* in its place, for a whole statement */
  bool reads_tables; /* Sieve holds a relation's columns, here or in a correlated subquery */
  bool reads_served; /* or it does more than list the rows of a derived relation */
  int column_count;
  struct filtered { /* the subqueries whose derivations apply some of its conditions */
    struct select *select;
    const struct derivation *derivation;
  } * filtered;
  int filtered_count;
  struct column_type *types; /* of the outputs, as the tail must see them */
  const char *sql;           /* a SELECT that stands alone and gives the outputs */
  const char *hints;         /* as text, which says what parameters they need */
  const char *tail;          /* all the replacements that were made in the core's AST nodes */
  int *results;              /* for each result column: the output that it is, or -1 */
  bool distinct;             /* the tail must still apply DISTINCT */
};

/* Declines a core that cannot be a block. With `for_engine`, work moves from the tail to the block
 * where the engine does it better: calls of a user's functions, and some orders. */
struct binding *bind_core(struct connection *connection, struct arena *arena,
                          const struct resolution *resolution, struct core *core, bool for_engine);

/* What a SELECT gains from being one derivation, and not blocks with tails. */
enum gain {
  GAIN_NOTHING,
  GAIN_SORT, /* if it has many rows */
  GAIN_STEPS
};

enum gain statement_gain(const struct select *select);

/* Whether it is one core that makes all its rows before it gives the first, and gives them all. */
bool statement_gathers_rows(const struct select *select);

/* The statement's own SELECT as a derivation, or it declines. */
struct binding *bind_statement(struct connection *connection, struct arena *arena,
                               const struct resolution *resolution);

#endif

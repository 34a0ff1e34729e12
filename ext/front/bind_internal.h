/* What the parts of the binder share: relations and blocks in bind.c, expressions in
 * bind_expression.c, the tail in bind_tail.c and SQL for a block in block_sql.c. Everyone else
 * wants front/bind.h. */
#ifndef SIEVE_FRONT_BIND_INTERNAL_H
#define SIEVE_FRONT_BIND_INTERNAL_H

#include "front/bind.h"

/* Every relation that the binder makes is the first member of one of these. */
struct bound_relation {
  struct relation relation;
  const struct item *item;
  int number;  /* within the binding, subqueries included */
  bool *used;  /* for each column */
  bool wanted; /* it is not inside a subquery that stands alone */
};

/* One use of a core. A view or a CTE has one for each time that it is merged. */
struct instance {
  const struct core *core;
  const struct instance *outer;
  struct bound_relation **relations; /* for each item, one of these two */
  struct instance **merged;
};

struct binder {
  struct connection *connection;
  struct arena *arena;
  const struct resolution *resolution;
  struct bound_relation **relations;
  int relation_count;
  bool for_engine; /* see bind_core() */
  int depth, size;
  int standalone; /* how many subqueries that stand alone are being bound */
};

_Noreturn void binder_decline(struct binder *binder, const char *reason);

/* Guards a recursion, and counts an AST node. The caller lowers `depth` again. */
void binder_descend(struct binder *binder);

struct expr *bind_expression(struct binder *binder, const struct instance *instance,
                             struct ast *ast);
struct subquery *bind_subquery(struct binder *binder, const struct instance *outer,
                               const struct select *select, enum expr_kind use);

/* Makes each part of `expr` that equals one of `known` that very pointer. */
struct expr *expr_share(struct expr *expr, struct expr *const *known, int count);

/* Fills in the outputs, the hints and the rest of the binding. */
void bind_tail(struct binder *binder, const struct instance *instance, struct binding *binding);

/* Writes the SELECT for a block, or an expression of its, with a name for every relation. */
void block_print(sqlite3_str *sql, const struct block *block, bool with_having);
void block_print_rows(sqlite3_str *sql, const struct block *block); /* its FROM and WHERE */
void block_print_expression(sqlite3_str *sql, const struct expr *expr);
void block_print_order(sqlite3_str *sql, const struct block *block);

#endif

/* What the parts of the binder share: relations and blocks in bind.c, expressions in
 * bind_expression.c and bind_window.c, the tail in bind_tail.c and SQL for a block in block_sql.c.
 * Everyone else wants front/bind.h. */
#ifndef SIEVE_FRONT_BIND_INTERNAL_H
#define SIEVE_FRONT_BIND_INTERNAL_H

#include "front/bind.h"

/* Every relation that the binder makes is the first member of one of these. */
struct bound_relation {
  struct relation relation;
  const struct item *item;     /* or else: */
  struct enclosure *enclosure; /* see outer_join.c */
  struct block *block;
  bool is_side; /* of a RIGHT or FULL join, which keeps rows that fail its conditions */
  int number;   /* within the binding, subqueries included */
  bool *used;   /* for each column */
  bool wanted;  /* it is not inside a subquery that stands alone */
};

/* One use of a core. A view or a CTE has one for each time that it is merged. */
struct instance {
  const struct core *core;
  const struct instance *outer;
  struct bound_relation **relations; /* for each item, one of these two */
  struct instance **merged;
  struct bound_relation *enclosed; /* or for so many of the first items, this */
  int enclosed_items;
};

struct binder {
  struct connection *connection;
  struct arena *arena;
  const struct resolution *resolution;
  struct bound_relation **relations;
  int relation_count;
  bool for_engine; /* see bind_core() */
  int depth, size;
  int standalone;   /* how many subqueries that stand alone are being bound */
  bool takes_steps; /* windows and ordered aggregates may be bound */
  bool only_values; /* inside an aggregate, where no comparison sees an affinity */
  bool is_filtered; /* a condition of the relation's reader has been applied */
  struct block **whole_blocks;
  int whole_block_count;
};

/* A binder for a derivation inside what this one binds. */
static inline struct binder binder_within(const struct binder *binder) {
  return (struct binder){binder->connection,         binder->arena,
                         binder->resolution,         .for_engine = true,
                         .depth = binder->depth + 2, .size = binder->size};
}

_Noreturn void binder_decline(struct binder *binder, const char *reason);

/* Guards a recursion, and counts an AST node. The caller lowers `depth` again. */
void binder_descend(struct binder *binder);

struct instance *instance_create(struct binder *binder, const struct core *core,
                                 const struct instance *outer);

/* Each adds to a block: a relation; one for an item; the first items of a core, with the conditions
 * of their joins; or a core's FROM, WHERE and GROUP BY. */
struct bound_relation *bind_relation(struct binder *binder, struct block *block,
                                     struct relation relation);
struct bound_relation *bind_item(struct binder *binder, struct block *block,
                                 const struct item *item);
void bind_items(struct binder *binder, struct block *block, struct instance *instance, int count);
struct instance *bind_rows(struct binder *binder, struct block *block, const struct core *core,
                           const struct instance *outer);

/* Adds to the ON of `left`, or else to the block's WHERE. */
void bind_conjuncts(struct binder *binder, struct block *block, struct relation *left,
                    struct expr *expr);

/* Makes a core's DISTINCT the block's keys, if it can. */
bool bind_distinct(struct binder *binder, struct block *block, const struct instance *instance);

/* Whether a block with a tail is told of this ORDER BY. */
bool can_hint_order(const struct ast *order);

/* Adds to the block's order what decides among groups that tie. */
void bind_ties(struct binder *binder, const struct core *core, struct block *block);

/* Finds where each relation's rows come from, once it is known which columns are used. */
void bind_relations(struct binder *binder);
void bind_derivation(struct binder *binder, struct bound_relation *bound);

/* Encloses the first items of an instance in one relation of the block. */
struct bound_relation *outer_join_enclose(struct binder *binder, struct block *block,
                                          struct instance *instance, int item_count);
struct expr *outer_join_column(struct binder *binder, struct bound_relation *bound,
                               struct ast *column);
const char *outer_join_sql(struct binder *binder, const struct bound_relation *bound);
bool outer_join_is_served(const struct bound_relation *bound);

const struct over *bind_over(struct binder *binder, const struct instance *instance,
                             const struct ast *call);
struct expr *bind_expression(struct binder *binder, const struct instance *instance,
                             struct ast *ast);
struct subquery *bind_subquery(struct binder *binder, const struct instance *outer,
                               const struct select *select, enum expr_kind use);

/* For (x, y) IN (SELECT ...). The SELECT is the one relation of the block. */
struct subquery *bind_row_subquery(struct binder *binder, struct select *select);

/* Makes each part of `expr` that equals one of `known` that very pointer. */
struct expr *expr_share(struct expr *expr, struct expr *const *known, int count);

/* Fills in the outputs and the hints; and after bind_relations(), the binding's SQL. */
void bind_tail(struct binder *binder, const struct instance *instance, struct binding *binding);
void bind_sql(struct binder *binder, struct binding *binding);

/* A hash of two texts without their literals. */
uint64_t sql_shape(const char *sql, const char *more);

/* Writes the SELECT for a block, or an expression of its, with a name for every relation. */
void block_print(sqlite3_str *sql, const struct block *block, bool with_having);
void block_print_rows(sqlite3_str *sql, const struct block *block); /* its FROM and WHERE */
void block_print_expression(sqlite3_str *sql, const struct expr *expr);
void block_print_order(sqlite3_str *sql, const struct block *block);

#endif

/* What the parts of the resolver share: SELECTs and FROM in resolve.c, expressions in
 * resolve_expression.c, and two kinds of join. Everyone else wants front/resolve.h. */
#ifndef SIEVE_FRONT_RESOLVE_INTERNAL_H
#define SIEVE_FRONT_RESOLVE_INTERNAL_H

#include "front/resolve.h"

/* The names that one core offers to the expressions inside it. */
struct scope {
  struct scope *outer;
  struct core *core;
  bool columns, aliases; /* which are visible now */
  int found, passed;     /* how many names ended here, and further out */
};

/* The CTEs that are visible, innermost first. */
struct with_scope {
  struct with_scope *outer;
  struct ast *with;
};

struct resolver {
  struct connection *connection;
  struct schema *schema;
  struct arena *arena;
  struct resolution *result;
  struct function_list functions;
  struct with_scope *withs;
  const struct schema_table *view; /* whose text this is, or NULL */
  struct resolved_view *views;
  int view_count;
  int depth, volatile_calls;
};

void resolver_descend(struct resolver *resolver);
struct select *resolve_select(struct resolver *resolver, struct ast *ast, struct scope *outer);

/* Takes an expression, a clause of them, or NULL. Returns what it holds. */
unsigned resolve_expression(struct resolver *resolver, struct ast *ast, struct scope *scope);

/* Make `ast` a column of an item, or a result of a core. */
void make_column(struct resolver *resolver, struct ast *ast, struct item *item, int column);
void make_output(struct ast *ast, struct core *core, int index);

struct ast *new_column(struct resolver *resolver, struct item *item, int column);

/* Joins the column to the first one of its name among the earlier items, and returns their
 * equality; or NULL if there is none. */
struct ast *join_by_name(struct resolver *resolver, struct item *item, int column);

/* `ast` is an earlier column, to which the item's is joined. Makes it what their name then means.
 */
void merge_column(struct resolver *resolver, struct ast *ast, struct item *item, int column);

/* What `*` gives in the column's place. */
struct ast *new_star_column(struct resolver *resolver, struct item *item, int column);

/* These set the obstacle of a core whose merged columns SQLite's versions could treat differently:
 * among its joins, as operands of an expression, and where their affinity is passed on. */
void check_joins_by_name(struct core *core);
void check_merged_operands(struct ast *ast);
void check_merged_affinity(struct ast *ast);

/* Weakens the `join` of items, once the core's WHERE is resolved. */
void simplify_outer_joins(struct core *core);

static inline bool item_hides(const struct item *item, int column) {
  return item->table && item->table->hidden[column];
}

/* These return -1 for none. */
int item_find_column(const struct item *item, const char *name);
int core_find_alias(const struct core *core, const char *name);

#endif

/* The resolver: finds what each name in a statement means, by SQLite's rules, and gives each
 * expression its affinity and collation. It covers the whole statement, with the views that it
 * reads, whether or not a part can be compiled. It declines a name that it is not sure of. */
#ifndef SIEVE_FRONT_RESOLVE_H
#define SIEVE_FRONT_RESOLVE_H

#include "front/schema.h"
#include "front/syntax.h"

/* One table, view, CTE or subquery in FROM. */
struct item {
  struct ast *ast;
  struct core *core;
  int index;
  const char *name;                 /* its alias, or its own name, or NULL */
  const struct schema_table *table; /* of a table, a function or a view */
  struct select *select;            /* of a view, a CTE or a subquery */
  struct ast *cte;
  struct read *read; /* with `table` */
  struct column_type *columns;
  int column_count;
  bool *joined;   /* for each column: USING or NATURAL made it one with an earlier item's */
  enum join join; /* as written, or a simpler one with the same result */
};

struct condition {
  struct ast *expression;
  struct item *item; /* the last of the join that it belongs to */
  bool is_own;       /* that join is of the item alone, not of several in parentheses */
};

/* A result column, after `*` has been expanded. */
struct core_output {
  struct ast *expression;
  struct ast *source; /* its RESULT or STAR */
  const char *alias;  /* by which the other clauses can name it, or NULL */
  const char *name;   /* as SQLite would name it here */
};

/* One SELECT ... FROM, or VALUES. */
struct core {
  struct ast *ast;
  struct select *select;
  int number; /* within the statement */
  struct item **items;
  int item_count;
  struct condition *conditions; /* from ON, USING and NATURAL */
  int condition_count;
  struct core_output *outputs;
  int output_count;
  unsigned holds;       /* of its results, HAVING, windows and ORDER BY */
  bool grouped;         /* by GROUP BY or an aggregate */
  bool correlated;      /* it names a column of an enclosing core */
  bool has_extreme;     /* it calls the aggregate min() or max() */
  bool has_quantile;    /* sieve_quantile() or sieve_median() */
  bool gathers;         /* another of the gathered aggregates of sheet/gathered.h */
  const char *obstacle; /* why it cannot be a block, or NULL */

  /* For the statement that is being written; see rewrite/rewrite.h. */
  bool compiled;       /* its FROM, WHERE and GROUP BY give way to `call` */
  const char *call;    /* a table-valued function that gives its block's rows */
  bool keeps_distinct; /* the block does not do its DISTINCT */
  bool repeats;        /* SQLite may run it more than once */
};

/* One or more cores, with their WITH, ORDER BY and LIMIT. */
struct select {
  struct ast *ast;
  struct core **cores;
  int core_count;
  struct column_type *columns; /* as a table, with distinct names */
  bool *unsure;                /* for each column, as in struct ast */
  bool *used;                  /* for each column: something that reads the SELECT names it */
  int column_count;
  int readers; /* of a CTE */
  bool correlated, recursive, is_volatile, finished;
  bool has_compiled; /* some core in it, or in a view that it reads, is compiled */
  bool derived;      /* it is the statement's own, and gives way to `call`, as a core does */
  const char *call;

  /* The binder's, for a CTE that has several readers. */
  bool is_derived;
  const struct derivation *derivation;
  int *derived_columns;

  int visit; /* for walks that must not enter it twice */
};

/* The columns of a table or view that the statement reads, through one view or directly. */
struct read {
  const struct schema_table *table;
  const struct schema_table *view;
  bool *columns; /* the last is the rowid */
};

struct resolution {
  struct syntax *syntax;
  struct select *select;
  struct core **cores;
  int core_count;
  struct read **reads;
  int read_count;
  struct call_site {
    const struct function *function;
    bool over_window;
  } * functions; /* those called */
  int function_count;
  bool reads_served, reads_view;
  bool has_collations;  /* some column has one other than BINARY */
  bool names_collation; /* with COLLATE */
  bool builds_json;     /* so a value's JSON subtype may matter */
};

struct resolution *resolve(struct connection *connection, struct schema *schema,
                           struct arena *arena, struct syntax *syntax);

/* Whether it is the first of several columns that is not NULL, as a FULL join with USING gives. */
static inline bool ast_is_merged(const struct ast *ast) {
  return ast->kind == AST_COLUMN && ast->count > 0;
}

/* The expression that a AST_OUTPUT stands for. */
static inline struct ast *output_expression(const struct ast *ast) {
  return ast->core->outputs[ast->index].expression;
}

#endif

/* A bound query: SELECT blocks in which every name is resolved. The binder makes it, the planner
 * reads it, and it lives in one arena.
 *
 * Aliases, ordinals, USING, NATURAL and `*` are gone. Views, CTEs and FROM subqueries that only
 * filter, join and project are merged into the block that reads them. */
#ifndef SIEVE_FRONT_QUERY_H
#define SIEVE_FRONT_QUERY_H

#include "base/arena.h"
#include "base/hash.h"
#include "host/values.h"

enum expr_kind {
  EXPR_LITERAL,   /* `text` as written; TRUE and FALSE are 1 and 0 */
  EXPR_PARAMETER, /* ?`index` */
  EXPR_COLUMN,    /* column `index` of `relation`, or COLUMN_ROWID */
  EXPR_NEGATE,
  EXPR_PLUS, /* unary */
  EXPR_BIT_NOT,
  EXPR_NOT, /* also wraps NOT IN, NOT BETWEEN, NOT LIKE, NOT EXISTS, IS NOT and NOTNULL */
  EXPR_AND,
  EXPR_OR,
  EXPR_ADD,
  EXPR_SUBTRACT,
  EXPR_MULTIPLY,
  EXPR_DIVIDE,
  EXPR_REMAINDER,
  EXPR_BIT_AND,
  EXPR_BIT_OR,
  EXPR_SHIFT_LEFT,
  EXPR_SHIFT_RIGHT,
  EXPR_CONCATENATE,
  EXPR_EQUAL,
  EXPR_NOT_EQUAL,
  EXPR_LESS,
  EXPR_LESS_EQUAL,
  EXPR_GREATER,
  EXPR_GREATER_EQUAL,
  EXPR_IS, /* ISNULL is IS with the literal NULL */
  EXPR_IS_TRUE,
  EXPR_IS_FALSE,
  EXPR_BETWEEN, /* x, low, high */
  EXPR_IN_LIST, /* x, then the list, which may be empty */
  /* WHEN, THEN pairs and then ELSE, which is always there. CASE x WHEN y has become WHEN x = y. */
  EXPR_CASE,
  EXPR_CAST,    /* to the type `text`, whose affinity is `affinity` */
  EXPR_COLLATE, /* `collation` */
  /* The scalar function `text`, in lower case. x LIKE y ESCAPE z is like(y, x, z), and GLOB,
   * REGEXP, MATCH, -> and ->> are calls too. */
  EXPR_FUNCTION,
  EXPR_AGGREGATE, /* `text` in lower case, with `distinct` and `filter`; count(*) has no argument */
  EXPR_WINDOW,    /* the same, with `over`; only while a derivation is bound */
  EXPR_IN_SELECT, /* x IN `subquery`, or (x, y...) where that stands alone */
  EXPR_EXISTS,
  EXPR_SUBQUERY /* scalar */
};

/* What an EXPR_COLUMN stands for. All but the first read leading bits; see approx/bucket.h. */
enum column_part {
  PART_VALUE,
  PART_LOW, /* the least value of the row's bucket */
  PART_HIGH,
  PART_SETTLED /* whether those two are one */
};

/* What is done with such a part. Each use includes those before it. */
enum column_use {
  USE_ORDER,
  USE_NUMBER,
  USE_DIVIDEND
};

/* What stands before a core of a compound SELECT. */
enum compound {
  COMPOUND_ALL,
  COMPOUND_UNION,
  COMPOUND_INTERSECT,
  COMPOUND_EXCEPT
};

enum frame_unit {
  FRAME_ROWS,
  FRAME_RANGE,
  FRAME_GROUPS
};

enum bound_kind {
  BOUND_UNBOUNDED,
  BOUND_PRECEDING,
  BOUND_CURRENT,
  BOUND_FOLLOWING
};

struct frame_bound {
  enum bound_kind kind;
  const struct expr *offset; /* a constant, or NULL */
};

enum exclusion {
  EXCLUDE_UNSAID, /* SQLite rounds sums otherwise than with NO OTHERS */
  EXCLUDE_NOTHING,
  EXCLUDE_ROW,
  EXCLUDE_PEERS,
  EXCLUDE_TIES
};

struct frame {
  enum frame_unit unit;
  struct frame_bound start, end;
  enum exclusion exclusion;
};

/* A call's window, or an aggregate's own ORDER BY. */
struct over {
  struct ordering *terms;
  int term_count;
  int partition_count; /* of those, at the start */
  struct frame frame;
};

struct planner;

struct expr {
  enum expr_kind kind;
  struct expr **arguments;
  int argument_count;
  const char *text;
  int index;
  struct relation *relation;
  struct subquery *subquery;
  struct expr *filter;
  const struct over *over;
  bool distinct;
  enum column_part part;
  enum column_use use;

  /* Of a function or an aggregate. */
  bool built_in;      /* the application has not replaced it */
  bool deterministic; /* flagged so */
  /* Set in an operation that Sieve made up, which SQLite must not compute in its place. */
  const struct term *(*plan)(struct planner *planner, const struct expr *call);

  /* As SQLite derives them. `collation` is NULL if the expression has none, and "BINARY" for a
   * column that declares none. */
  enum affinity affinity;
  const char *collation;
  bool explicit_collation; /* it comes from COLLATE, and so wins over a column's */
};

struct subquery {
  /* It may name the relations of enclosing blocks. NULL unless the subquery is one block with no
   * window, DISTINCT that matters, or LIMIT but 1; here `outputs` are its whole result expressions,
   * and `having` and `order` are binding. */
  struct block *block;
  /* Text that stands alone, with its CTEs and with parameters as ?N. NULL if it is correlated. */
  const char *sql;
  struct column_type result; /* of its first column */
  bool explicit_collation;   /* that column's comes from COLLATE */
  bool is_filter;            /* a row's IN is a whole conjunct, where NULL is as good as false */
};

/* In `table_columns`, for a column that the table lacks and the block does not use. */
#define COLUMN_ABSENT (-2)

/* How SQLite can find the rows that have a given value in a column. */
enum access {
  ACCESS_SCAN,
  ACCESS_INDEX, /* a b-tree begins with the column */
  ACCESS_UNIQUE /* and has no value twice */
};

/* One item of FROM. */
struct relation {
  const char *alias; /* for messages */
  /* Text that stands alone and can follow FROM: a quoted schema.table, a table-valued function call
   * or a parenthesised SELECT. Its columns can be named by `columns`, whose names are distinct. */
  const char *sql;
  struct column_type *columns;
  int column_count;

  /* If Sieve holds the columns that the block uses: the table, and for each of `columns` its number
   * there. Else NULL, and the rows come from `sql`. */
  struct source_table *table;
  int *table_columns;

  /* Or else, if Sieve can make its rows: how, with `table_columns` for the derivation's. Relations
   * of one identity have the same rows, but for any that their own conjuncts drop. */
  const struct derivation *derivation;
  struct hash identity, filter_identity; /* the latter is zero if it drops none */
  bool has_order;                        /* SQLite gives its rows in the derivation's order */

  /* NULL, or for each column of a compound a bit for each affinity that SQLite may or may not apply
   * to it. The relation can be read only if none of those would change a value. */
  unsigned *doubtful_affinities;

  /* For estimates, by column. The first may be NULL, and the second is unless the table is
   * ordinary. */
  const bool *used;
  const enum access *access;
  const struct schema_table *named; /* NULL for a subquery or a CTE */

  /* What the user told SQLite's planner, for the block's own SQL. */
  const char *indexing; /* or NULL */
  bool cross;

  const char *outer; /* the words of a RIGHT or FULL join, in a block that only SQLite runs */
  bool left;         /* the right side of a LEFT JOIN */
  struct expr **on;  /* its conjuncts; those of inner joins are in the block's `where` */
  int on_count;
};

struct ordering {
  struct expr *expr;
  bool descending, nulls_first;
};

/* The part of a SELECT that kernels can run. The rest, its tail, stays SQLite's. */
struct block {
  struct relation **relations;
  int relation_count;
  struct expr **where; /* conjuncts */
  int where_count;

  uint64_t shape;   /* a hash of its SQL without the literals */
  bool approximate; /* it reads buckets or a row set, so SQLite cannot run it as it is */

  bool grouped;  /* by GROUP BY, by DISTINCT, or into one row by an aggregate */
  bool distinct; /* by DISTINCT, and its outputs are its keys */
  struct expr **keys;
  int key_count;

  /* If grouped, each is one of `keys` (the same pointer), an aggregate or a bare column, and
   * otherwise a column. In either case one may also be a call of a user's function, over columns or
   * over the other outputs. There may be none. For the order of the rows see front/row_order.h. */
  struct expr **outputs;
  int output_count;

  /* A block of a derivation has no tail, and its HAVING is no hint. If it is grouped it gives
   * `results`, which are expressions of its outputs; and else its outputs, which may be any. */
  bool whole;
  struct expr **results;
  int result_count;

  /* Hints. The tail applies them again, so the engine may return rows that they would drop. Keys
   * and aggregates inside them are the same pointers as in `keys` and `outputs`. */
  struct expr *having;
  struct ordering *order;
  int order_count;
  struct expr *limit, *offset; /* set only if the tail needs no other rows */
  bool sorted; /* `order` is no hint: the tail has lost its ORDER BY, and the rows must come so */
  bool order_is_tails; /* of a whole block: the same block with a tail would have no `order` */

  /* In the planner's copy: the terms of front/row_order.h, whose columns are read too. */
  const struct ordering *sequence;
  int sequence_count;
};

/* A name by which SQL can read this column, or COLUMN_ROWID, from the relation's `sql`. */
const char *relation_column_name(const struct relation *relation, int column);

/* Whether it is a rowid, or the INTEGER PRIMARY KEY that stands for one. */
bool expr_is_rowid(const struct expr *expr);

/* Whether it is a column by which a b-tree is ordered. */
bool expr_is_indexed(const struct expr *expr);

/* The expression inside any COLLATE. */
struct expr *expr_uncollated(struct expr *expr);

/* NULL for BINARY. */
const char *collation_or_null(const char *collation);

/* Reads plain integers and strings, which are most literals and need no statement. */
bool literal_read(const char *text, struct value *value);

/* The value of such a literal, or of a parameter. NULL for any other expression, or for none. */
struct value plain_value(const struct expr *expr, struct parameters parameters);

/* Whether it reads no row and gives the same value each time. */
bool expr_is_constant(const struct expr *expr);

/* Whether it is the aggregate sieve_histogram(); or min() or max(). */
bool aggregate_is_histogram(const struct expr *expr);
bool expr_is_extreme(const struct expr *expr);

/* Whether two expressions are the same, node for node. */
bool expr_equal(const struct expr *a, const struct expr *b);
bool over_equal(const struct over *a, const struct over *b);

/* A copy in which each largest part for which `map` returns an expression has given way to that. It
 * does not look into subqueries, windows or FILTER. */
struct expr *expr_map(struct arena *arena, struct expr *expr,
                      struct expr *(*map)(void *context, struct expr *expr), void *context);

bool expr_has_subquery(const struct expr *expr);

/* Calls `visit` for the expression and all below it, those in subqueries' blocks included. */
void expr_visit(const struct expr *expr, void (*visit)(void *context, const struct expr *expr),
                void *context);
void block_visit(const struct block *block, void (*visit)(void *context, const struct expr *expr),
                 void *context);

/* Writes SQL that means what `expr` means, with parameters as ?N. `replace` sees each node first,
 * and returns true if it wrote the node itself, as it must for columns and correlated subqueries.
 * What it writes must need no parentheses, and neither does the whole.
 */
void expr_print(sqlite3_str *sql, const struct expr *expr,
                bool (*replace)(void *context, sqlite3_str *sql, const struct expr *expr),
                void *context);

#endif

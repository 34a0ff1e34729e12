/* A plan: the pipelines that answer one block, for the data and parameters of one moment.
 *
 * A pipeline scans rows, sends them through filters and loops, and ends in one sink. Each becomes
 * one kernel, and they run in order. The last one emits the result.
 *
 * Running changes a plan: it sets mutable arguments, places arrays and enlarges group tables. So a
 * plan serves one run. */
#ifndef SIEVE_PLAN_CORE_PLAN_H
#define SIEVE_PLAN_CORE_PLAN_H

#include "column/layout.h"
#include "device/device.h"
#include "front/query.h"
#include "plan/core/node.h"

/* The rows of one relation. */
struct input {
  const struct relation *relation;
  struct source *source;
  struct node *row;       /* its number within the batch */
  struct node *first_row; /* a mutable argument: the batch's place in the source */
  bool whole;             /* other pipelines read its rows by number, so it is one batch */
  bool is_fetched;        /* SQLite gave its rows */

  /* The planner's own. */
  uint64_t bit;                /* stands for it in a set of inputs; 0 for one of input_at() */
  struct node *present;        /* false in a row that a LEFT JOIN made up; NULL if there are none */
  const struct pipeline *kept; /* if set, a scan that yields every row that may matter */
  const struct reduction *reduction; /* the latest of that scan; see plan/join/reduction.h */
  int *source_columns; /* for each column of the relation, and before them for the rowid */
  struct input_column *columns;
  int column_count;
};

enum array_kind {
  ARRAY_COLUMN,   /* the codes of `input` in `layout` */
  ARRAY_DEAD,     /* a bit for each row of `input`, set if it is dead */
  ARRAY_KEY_ROWS, /* column/key_rows.h, of `input` in `layout` */
  ARRAY_TABLE,    /* `content`, which the host made for this query */
  ARRAY_CLEARED,  /* written by a pipeline, and zero before */
  ARRAY_SCRATCH   /* written by a pipeline */
};

/* See plan/placement/placement.h. */
enum residence {
  ON_DEVICE,
  IN_PLACE, /* in host memory, where the kernel reads the codes that it needs */
  IN_PASSES /* in host memory, and copied to the device a pass at a time */
};

struct array {
  enum array_kind kind;
  int width; /* of an item, in bytes */
  bool real; /* the items are doubles */
  size_t count;
  const void *content;
  struct input *input;
  const struct layout *layout;
  int number; /* its place in the plan's list */

  enum residence residence; /* of the batches after the first `device_rows` rows */
  int64_t device_rows;
  struct node *first_byte; /* IN_PASSES, a mutable argument: where in the batch the buffer starts */
  int packed_bits;         /* see layout_packing() */
};

static inline int array_item_bits(const struct array *array) {
  return array->packed_bits ? array->packed_bits : 8 * array->width;
}

/* Either a filter, or a loop over a chain of matching rows. A link is a row's number plus one, and
 * 0 ends the chain. */
struct step {
  struct node *condition; /* rows for which it is 0 go no further */
  struct node *first;     /* of a loop: the first link */
  struct array *next;     /* for each row, the link after it */
  struct node *row;       /* the variable that the loop sets */
  struct node *present;   /* of a LEFT JOIN: 0 in one more round, made if no row met `condition` */
};

struct steps {
  struct node *row; /* the variable that the scan sets; NULL in a subquery */
  struct step *items;
  int count;
};

/* The rows of a join's inner side, by slot. Each array may be missing. */
struct join_table {
  struct node *slot;    /* of the row being scanned */
  struct array *bits;   /* set for each slot that has a row */
  struct array *heads;  /* for each slot, its only row; or with `next`, its first link */
  struct array *next;   /* see struct step */
  struct array *bounds; /* the complement of the lowest slot that has a row, and the highest slot */
};

/* A filter on a join's key column, whose range the host sets from a join table's `bounds`. */
struct key_range {
  const struct array *bounds;
  const struct layout *layout;
  int64_t first_value; /* the key that has slot 0 */
  struct node *filter;
  const struct layout *leading; /* if the filter is on leading bits */

  /* For estimates: the probe that follows, its table's rows, and the share that the filter keeps
   * if the keys that are found lie together. */
  const struct node *hit;
  double keys, share;
};

/* Every accumulator is a 64-bit word that starts at zero. Both ways to combine are associative and
 * commutative, so a result never depends on the order of rows, and merging equals stepping. */
enum combine {
  COMBINE_ADD,
  COMBINE_MAX /* unsigned */
};

struct accumulator {
  enum combine combine;
  struct node *value;
};

/* Groups, as cells of accumulators. Accumulator 0 counts the rows. */
struct group_table {
  /* A dense group table has one key, which is the cell's number. A hashed one has cells that begin
   * with their key words; see kernels/lib/cells.cl. */
  bool hashed;
  struct node **keys;
  int key_count;
  struct accumulator *accumulators;
  int accumulator_count;
  struct array *cells; /* `capacity` of them, and one that stays empty */
  struct node
      *capacity; /* a mutable argument, which group tables may share; a power of two if hashed */
  struct node *number; /* from 1; a hashed group table reports it when it is full */
  struct node *filled; /* in a scan of cells that have keys: whether this one has rows */
  struct node *report; /* a filter that each such cell must meet before any other, or NULL */
};

static inline int group_table_key_words(const struct group_table *group_table) {
  return group_table->hashed ? group_table->key_count : 0;
}

static inline bool group_table_has_one_cell(const struct group_table *group_table) {
  return !group_table->hashed && node_is(group_table->keys[0], 0);
}

static inline int group_table_cell_words(const struct group_table *group_table) {
  return group_table_key_words(group_table) + group_table->accumulator_count;
}

static inline void group_table_resize(const struct group_table *group_table, uint64_t capacity) {
  assert(!group_table->hashed || (capacity & (capacity - 1)) == 0);
  group_table->capacity->bits = capacity;
  group_table->cells->count = (capacity + 1) * (size_t)group_table_cell_words(group_table);
}

enum sink {
  SINK_JOIN_TABLE,
  SINK_GROUP_TABLE,
  SINK_ROWS
};

struct pipeline {
  struct input *input;             /* what it scans: a relation, */
  struct group_table *cells;       /* or else a group table's cells */
  struct steps steps;              /* between loops, the filters that pay best come first */
  double rows, rows_out, effort;   /* estimates: scanned, reaching the sink, and visited in all */
  double most_rows;                /* a bound on those reaching the sink */
  int64_t most_items;              /* unless 0, a limit on a launch's work-items */
  int64_t rows_before, rows_after; /* at the ends of the input, which no filter lets pass */
  struct key_range *key_ranges;
  int key_range_count;

  enum sink sink;
  struct join_table *join_table;
  struct group_table *group_table;
  struct node **words; /* of SINK_ROWS: what a row consists of */
  int word_count;
  const char *description;
};

/* The type word of a sum that does not fit. */
#define TYPE_OVERFLOW 0

/* How to read one result column from a row's words. */
struct output {
  int word;
  int type_word;               /* if not -1, the word is a number of this SQLite type */
  int type;                    /* else a number of this type, unless one of the next two is set */
  const struct layout *layout; /* the word is a code */
  struct source *source;       /* the word is a row's number plus one, or 0 for NULL */
  int column;
  const struct binning *binning; /* the word and those after it count the slots of a histogram */
  int blob_words;                /* if not 0, so many words are the bytes of a blob */
};

/* Whether it is a number or a code, and no more. */
static inline bool output_is_plain(const struct output *output) {
  return !output->source && !output->binning && !output->blob_words;
}

#define RANK_ANY UINT64_MAX

/* For ORDER BY with LIMIT: rows have a rank, and only those up to a threshold need to return. */
struct top_rows {
  int64_t wanted;
  struct pipeline *histogram; /* or NULL; counts ranks from `first`, in cells of 2^`shift` ranks */
  struct node *first, *shift, *threshold; /* mutable arguments */
  int64_t highest_rank;
  int rank_word; /* of a result row, or -1. It is RANK_ANY in one that must return in any case */
};

struct plan {
  struct pipeline **pipelines;
  int pipeline_count;
  struct array **arrays;
  int array_count;
  int node_count;
  struct planner *planner;

  struct output *outputs;
  int output_count;
  int sort_words;      /* the host sorts the rows by this many words at their start */
  bool spans_in_order; /* so that it need only sort the rows of each launch among themselves */
  /* If not -1: a word that is set in a group whose values depend on which of its rows is first. */
  int ambiguous_word;
  bool rows_may_doubt; /* any row may void the run, so none goes out before the last is found */
  struct top_rows top; /* unless `wanted` is 0 */
};

/* What may become of a SELECT that is part of a running query. */
enum nested {
  NESTED_ANY,
  NESTED_BLOCKS,      /* it is no derivation as a whole */
  NESTED_INNER_BLOCKS /* nor is its outermost core a block */
};

/* What the planner may spend on work that later queries find done; see exec/cost.h. Each piece of
 * such work is weighed alone, since what has been spent is lost either way. */
struct budget {
  /* The seconds that the engine would save, as well as it pays to know before spending `price`. */
  double (*saving)(struct budget *budget, double price);
  double credit; /* what earlier queries have lost */
  double spent;
  bool is_exceeded; /* so the block is declined, and no other plan is tried */
};

/* What the planner needs from the layers above it. */
struct plan_request {
  struct connection *connection;
  struct arena *arena;
  const struct block *block;
  struct parameters parameters;
  /* Prepares a SELECT that is part of the query; see rewrite/statement.h. */
  sqlite3_stmt *(*nested)(struct connection *connection, struct arena *arena, const char *sql,
                          struct parameters parameters, enum nested nested);
  /* The rows of a relation that has a derivation, with the source's number for each of its columns.
   * NULL if that declines. The engine sets it; see exec/derived.h. */
  struct source *(*derive)(const struct plan_request *request, const struct relation *relation,
                           bool ordered, int *columns);
  struct budget *budget; /* NULL for no limit */
  struct source *given;  /* the same for a relation that has no SQL */
  const int *given_columns;
  /* Only for a block that calls a user's code. Any other is planned while the device opens. */
  const struct device_traits *device;
  bool careful;                  /* no sum may be left in doubt; see plan/group/sum.c */
  bool in_order;                 /* the rows must come as front/row_order.h says */
  bool unsorted;                 /* but only for what a group takes from its first row */
  const struct row_order *order; /* in place of the block's own, or NULL */
};

#endif

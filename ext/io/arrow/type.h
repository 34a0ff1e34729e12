/* An Arrow schema, parsed once into a tree that says how each array is laid out and what its values
 * mean in SQL. */
#ifndef SIEVE_IO_ARROW_TYPE_H
#define SIEVE_IO_ARROW_TYPE_H

#include "base/arena.h"
#include "io/arrow/abi.h"
#include "io/convert.h"

/* Each comment says what `width` counts. */
enum arrow_layout {
  ARROW_NULL,
  ARROW_BOOLEAN,
  ARROW_SIGNED,       /* bytes of a value, as for the next six */
  ARROW_UNSIGNED,     /* also the indexes of a dictionary */
  ARROW_REAL,         /* 4 or 8; a half is ARROW_FIXED */
  ARROW_MILLISECONDS, /* a date, counted in these */
  ARROW_WIDE_DECIMAL, /* 16 or 32 */
  ARROW_INTERVAL, /* 4 for months, 8 for days and milliseconds, 16 with months and nanoseconds */
  ARROW_FIXED,
  ARROW_BYTES, /* bytes of an offset */
  ARROW_VIEW,
  ARROW_LIST, /* bytes of an offset, as for the next two */
  ARROW_LIST_VIEW,
  ARROW_MAP,
  ARROW_FIXED_LIST, /* items of a list */
  ARROW_STRUCT,
  ARROW_SPARSE_UNION,
  ARROW_DENSE_UNION,
  ARROW_RUNS
};

enum {
  ARROW_DEPTH_LIMIT = 64,
  ARROW_UNION_CODES = 128
};

struct arrow_type {
  const char *name;
  enum arrow_layout layout;
  int width;
  struct meaning meaning;
  int child_count;
  struct arrow_type *children;
  struct arrow_type *dictionary; /* if set, the values above are indexes into this */
  uint8_t *child_of_code;        /* of a union: the child's number plus one, or 0 */
};

/* Runs inside arena_run(), and keeps nothing of the schema. */
struct arrow_type arrow_type_parse(struct arena *arena, const struct ArrowSchema *schema);

/* The declared type of a column of these values. */
const char *arrow_type_declared(const struct arrow_type *type);

/* Whether the array has the buffers and children that the type calls for, at every depth. */
bool arrow_type_matches(const struct arrow_type *type, const struct ArrowArray *array);

#endif

/* What a Parquet file's footer says: its schema, and where each column of each row group lies.
 *
 * The schema is a tree of nodes. The root's children are the columns that users see, and each leaf
 * has pages of its own. A file holds no descriptor and never changes, so any thread may read it. */
#ifndef SIEVE_IO_PARQUET_FILE_H
#define SIEVE_IO_PARQUET_FILE_H

#include "base/arena.h"
#include "host/connection.h"
#include "io/convert.h"
#include "io/parquet/codec.h"
#include "io/parquet/format.h"
#include "io/stamp.h"

/* Each is checked before anything is allocated for it. docs/reference/parquet.md states them. */
enum {
  PARQUET_FOOTER_LIMIT = 256 << 20,
  PARQUET_PAGE_LIMIT = 1 << 30,
  PARQUET_NODE_LIMIT = 100000,
  PARQUET_TABLE_COLUMN_LIMIT = 32767, /* the most that any build of SQLite allows */
  PARQUET_DEPTH_LIMIT = 100,          /* so a level fits a byte */
  PARQUET_JSON_LIMIT = 1000000000,    /* SQLite's own default for one value */
};
#define PARQUET_ROW_LIMIT ((int64_t)1 << 40)

/* How a node's content is written as JSON. */
enum node_shape {
  SHAPE_VALUE,
  SHAPE_STRUCT,
  SHAPE_WRAPPER, /* as its only child: the outer levels of a list or a map */
  SHAPE_ENTRY    /* as key:value */
};

struct parquet_node {
  /* As the footer has them. A number that is absent is -1. */
  const char *name;
  int type; /* enum parquet_type */
  int type_length;
  int repetition; /* enum parquet_repetition */
  int child_count;
  int converted; /* enum parquet_converted_type */
  enum parquet_logical_type logical;
  int scale; /* of a decimal, or the digits of a second */
  bool is_unsigned;

  /* Worked out by parquet_schema_build(). The first child is the node after this one. */
  const struct parquet_node *sibling;
  enum node_shape shape;
  struct meaning meaning;
  int first_leaf, leaf_count;
  int definition_level,
      repetition_level; /* of an entry in which this node is present, or repeats */

  /* Unless the step is 0, this is a range of pandas.h: a leaf outside the tree, without pages. */
  int64_t range_start, range_step;
};

struct parquet_range {
  int64_t start, length;
};

/* One leaf's pages in one row group. */
struct parquet_extent {
  int64_t start; /* of the first page */
  int64_t entries;
  int64_t expanded_bytes; /* only a hint */
  enum codec codec;
  bool has_dictionary;
  bool has_plain_pages;    /* known to have pages that do not use the dictionary... */
  bool only_dictionary;    /* ...or known to have none */
  const char *unavailable; /* why the pages cannot be read, or NULL */

  /* Statistics. Bounds are in the plain encoding, or NULL. */
  int64_t null_count; /* -1 if not known */
  struct value low, high;
  bool legacy_bounds; /* they come from the old fields, which were always in signed order */
  struct parquet_range column_index, offset_index; /* see page_index.h */
};

struct parquet_group {
  int64_t first_row, rows;
  struct parquet_extent *extents; /* one a leaf, with room for a range's */
  int extent_count;
};

struct parquet_file {
  int references;
  struct arena arena; /* owns all the rest */
  const char *path;
  struct file_stamp stamp;
  int64_t footer_start;
  const char *writer;                /* "" if not known */
  struct value arrow_schema, pandas; /* each empty if there is none */
  struct parquet_node *nodes;
  int node_count;
  const struct parquet_node **leaves;
  int leaf_count;
  bool *ordered; /* for each leaf, whether the new bounds are in its type's order; or no array */
  int ordered_count;
  const struct parquet_node **fields; /* the root's children... */
  struct column_type *columns;        /* ...and how they look to SQL */
  int field_count;
  int column_count; /* the fields after so many are left out of new tables */
  struct parquet_group *groups;
  int group_count;
  int64_t rows;
};

MUST_USE int parquet_file_open(struct connection *connection, const char *path,
                               struct parquet_file **file, struct error *error);

/* Drops a reference, of which opening gives one. Takes NULL. */
void parquet_file_release(void *file);

/* Whether the path still names the bytes that the footer was read from. */
bool parquet_file_is_current(const struct parquet_file *file);

/* Opens a descriptor for the caller to close, unless the file has changed. */
MUST_USE int parquet_file_descriptor(const struct parquet_file *file, int *descriptor,
                                     struct error *error);

/* Fails if the file behind the descriptor has been written to since its footer was read. */
MUST_USE int parquet_file_verify(const struct parquet_file *file, int descriptor,
                                 struct error *error);

/* The error does not name the file. */
MUST_USE int parquet_file_read(int descriptor, int64_t offset, void *bytes, size_t length,
                               struct error *error);

/* Whether a column is a single leaf with one entry a row. */
static inline bool parquet_is_flat(const struct parquet_node *field) {
  return field->shape == SHAPE_VALUE && field->repetition_level == 0;
}

static inline int64_t parquet_range_value(const struct parquet_node *leaf, int64_t row) {
  return (int64_t)((uint64_t)leaf->range_start + (uint64_t)leaf->range_step * (uint64_t)row);
}

/* The number of the field that has this name in the footer, whatever SQL calls it; or -1. */
int parquet_field_stored_as(const struct parquet_file *file, const char *name);

static inline bool parquet_uses_dictionary(int64_t encoding) {
  return encoding == PARQUET_PLAIN_DICTIONARY || encoding == PARQUET_RLE_DICTIONARY;
}

/* The steps of parquet_file_open(). They run inside arena_run(), and their errors do not name the
 * file. */
void parquet_footer_parse(struct parquet_file *file, const unsigned char *bytes, size_t length);
void parquet_schema_build(struct parquet_file *file);
void parquet_columns_build(struct connection *connection, struct parquet_file *file);

#endif

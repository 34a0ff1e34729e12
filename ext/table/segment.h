/* A segment: rows in ascending order of rowid, as one stored chunk for the rowids and one for each
 * column. Its directory gives each chunk's hash and summary. Only which rows are dead can change.
 */
#ifndef SIEVE_TABLE_SEGMENT_H
#define SIEVE_TABLE_SEGMENT_H

#include "column/source.h"
#include "table/encoding.h"

enum {
  SEGMENT_MOST_ROWS = 65536
};

struct segment_column {
  struct hash hash; /* of the stored chunk */
  struct chunk_summary summary;
  bool has_numeric_text;   /* some text may turn into a number when it is compared with one */
  struct chunk_view *view; /* held while the segment is being read; see table/segment_view.h */
};

/* Shared with sources, and so copied before it is changed. */
struct dead_rows {
  int references;
  uint64_t bits[];
};

struct segment {
  int references;
  int64_t id;
  int64_t position; /* orders the parts of a source */
  uint32_t rows, dead_count;
  int64_t first_rowid, last_rowid;
  int64_t byte_count;     /* of all its text and blobs, up to INT32_MAX for each column */
  struct dead_rows *dead; /* NULL for none */
  unsigned char *directory;
  size_t directory_length;
  struct hash directory_hash;
  struct hash identity;   /* the part's */
  struct hash saved_hash; /* its share of the table's checksum */
  struct held_lookup *lookups;
  size_t held_bytes; /* of its views and hash tables */
  int64_t reach[2];  /* see table_segments_in_scan_order() */
  bool unsaved, merging, holds_views;
  int column_count;
  struct segment_column columns[]; /* the rowids come first; use segment_column() */
};

static inline struct segment_column *segment_column(struct segment *segment, int column) {
  assert(column >= COLUMN_ROWID && column < segment->column_count);
  return &segment->columns[column - COLUMN_ROWID];
}

static inline bool segment_is_dead(const struct segment *segment, uint32_t row) {
  assert(row < segment->rows);
  return segment->dead && segment->dead->bits[row / 64] >> row % 64 & 1;
}

/* What one chunk adds to a segment. A zeroed struct is empty. */
struct segment_piece {
  struct buffer stored;
  struct buffer entry; /* for the directory */
};

/* Runs on any thread. Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int segment_piece_encode(const struct chunk *chunk, struct segment_piece *piece);
void segment_piece_free(struct segment_piece *piece);

/* Appends the directory of column_count + 1 pieces. */
void segment_put_directory(const struct segment_piece *pieces, int column_count, uint32_t rows,
                           struct buffer *directory);

/* Whether the directory's entry for a column is true of this chunk. */
bool segment_describes(struct segment *segment, int column, const struct chunk *chunk);

/* These return SQLITE_OK, SQLITE_NOMEM or SQLITE_CORRUPT_VTAB, and copy the bytes. */
MUST_USE int segment_open(const void *directory, size_t length, int column_count,
                          struct segment **segment);
MUST_USE int segment_set_dead(struct segment *segment, const void *bits, size_t length);
MUST_USE int segment_kill(struct segment *segment, uint32_t row);

/* Checks a stored chunk against the directory's hash and opens it, as encoded_open() does. */
MUST_USE int segment_open_chunk(const struct segment *segment, int column,
                                const unsigned char *bytes, size_t length, struct encoded *encoded);

/* The length of the dead rows' bitmap as it is stored, which is 0 if there is none. */
size_t segment_dead_length(const struct segment *segment);

/* The hash of all that the segment's row in the shadow table holds. */
struct hash segment_row_hash(const struct segment *segment);

void segment_drop_views(struct segment *segment);

/* Both take NULL. */
void segment_release(struct segment *segment);
void dead_rows_release(struct dead_rows *dead);

#endif

/* A column table in memory, as the files of table/ share it.
 *
 * A live rowid is in exactly one place: a segment or the tail. Segments may overlap, since changed
 * rows keep their rowids and move to the tail, which in time becomes a segment. */
#ifndef SIEVE_TABLE_TABLE_STATE_H
#define SIEVE_TABLE_TABLE_STATE_H

#include "table/column_table.h"
#include "table/segment.h"
#include "table/shadow.h"
#include "table/tail.h"

enum {
  /* A longer tail is saved as a segment. Each query after a write reads the whole tail again. */
  TAIL_MOST_ROWS = 2048,
  TAIL_MOST_BYTES = 4 << 20
};

/* Sums of the hashes of the rows in two shadow tables. They tell both that nothing is missing and
 * whether what is in memory is still current. */
struct checksums {
  struct hash segments, tail;
};

struct column_table {
  struct shadow *shadow;
  int column_count;
  uint32_t segment_rows;
  int64_t segment_bytes; /* of text and blobs: a segment ends with the row that reaches this */
  struct hash origin;    /* which database this is; part of every identity */

  struct segment **segments; /* by position */
  struct segment **by_rowid; /* the same in both scan orders, unless `shuffled` */
  int segment_count, segment_capacity;
  bool shuffled;
  struct tail tail;
  uint32_t saved_slots; /* the tail's slots below this are in the shadow table */
  struct checksums checksums;

  bool segments_loaded, tail_loaded;
  bool is_doubtful; /* since a rollback or a failure, nothing may be read without a refresh */
  bool unsaved, segments_unsaved;
  bool is_brief;        /* see column_table_save_briefly() */
  bool changing;        /* a change is under way, and its own statements must not start another */
  bool discard_is_due;  /* a rollback came while it was */
  bool tail_is_probed;  /* a scan has had to read a tail that is too long to be quick */
  struct error failure; /* of a change that stopped half way */
  uint64_t generation;  /* moves with every change, so that scans know to seek again */

  bool knows_last_rowid, has_rows;
  int64_t last_rowid;

  int open_scans;
  int64_t scan_starts; /* since no scan was open */
  bool holds_views;
  size_t held_bytes;                /* at least the sum of the segments' */
  struct held_lookup *tail_lookups; /* of this generation */
  struct source *source;            /* of this generation, or NULL */
  struct value *row;                /* scratch, as is the record */
  struct buffer record;
};

/* load.c */

void checksum_add(struct hash *sum, struct hash hash);
void checksum_subtract(struct hash *sum, struct hash hash);
struct hash table_record_hash(int64_t rowid, const void *record, size_t length);
MUST_USE int table_write_state(struct column_table *table, struct error *error);

/* Call before anything that scans or sources can see changes. */
void table_touch(struct column_table *table);

/* Forgets the segments and the tail, so that the next refresh reads them. */
void table_unload(struct column_table *table);

/* Lists a segment, taking over the reference even on failure. */
MUST_USE int table_list_segment(struct column_table *table, struct segment *segment,
                                struct error *error);
struct segment *const *table_segments_by_rowid(struct column_table *table);

/* In the order in which a scan comes to them. Each one's reach[descending] is then the furthest
 * place, as scan_place() gives it, of a row in it or in one before it. */
struct segment *const *table_segments_in_scan_order(struct column_table *table, bool descending);

/* Runs `work` on the state as it is stored now, with a read transaction held. */
MUST_USE int table_with_snapshot(struct column_table *table,
                                 int (*work)(struct column_table *table, struct error *error),
                                 struct error *error);

/* write.c */

/* Makes a column of one of the new segments. Runs on any thread; SQLITE_OK or SQLITE_NOMEM.
 * An empty chunk leaves its piece for later. */
struct chunk_maker {
  int (*make)(void *context, int segment, int column, struct chunk *chunk);
  void *context;
};

/* Encodes the pieces of `count` segments on all cores. Any thread may call it. The wave is to be
 * freed after a failure too. */
MUST_USE int wave_encode(struct wave *wave, int column_count, struct chunk_maker maker, int count,
                         struct error *error);

/* Adds a segment of a piece for the rowids and one for each column. It comes last, unless
 * `position` is positive. */
MUST_USE int table_store_segment(struct column_table *table, const struct segment_piece *pieces,
                                 uint32_t rows, int64_t position, struct error *error);

/* Makes a segment of the rows, if there are any, and clears them. */
MUST_USE int table_add_rows(struct column_table *table, struct tail *rows, int64_t position,
                            struct error *error);
MUST_USE int table_remove_segment(struct column_table *table, int index, struct error *error);
MUST_USE int table_write_segment(struct column_table *table, struct segment *segment,
                                 struct error *error);
MUST_USE int table_write_tail(struct column_table *table, struct error *error);
MUST_USE int table_remove_tail_row(struct column_table *table, uint32_t row, struct error *error);
bool table_rows_fill_segment(const struct column_table *table, const struct tail *rows);

/* fold.c */

/* Whether the stored segments must stay, because a query besides the caller's own may read them. */
bool table_is_being_read(struct column_table *table, int own_queries);
int table_refuse_while_read(const struct column_table *table, struct error *error);

MUST_USE int table_fold_tail(struct column_table *table, struct error *error);
MUST_USE int table_fold_segments(struct column_table *table, struct error *error);
MUST_USE int table_fold_all(struct column_table *table, struct error *error);

/* bulk.c */

/* column_table_append(), which counts on from the last rowid that is taken. */
MUST_USE int table_add_chunks(struct column_table *table, int64_t *last_rowid,
                              const struct chunk *columns, struct wave *waiting,
                              struct error *error);

#endif

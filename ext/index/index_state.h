/* An index, as the files of index/ share it.
 *
 * The copy is a column table. A row of it is current unless its rowid is in the log. The watermark
 * is the highest rowid that is current, and a row that is appended above it need not be logged. So
 * the rows that are read from the table are those in the log and those above the watermark.
 *
 * Under triggers that fit loosely, any write may have got past the log, so the copy is compared
 * with each version of the table that it is used for. */
#ifndef SIEVE_INDEX_INDEX_STATE_H
#define SIEVE_INDEX_INDEX_STATE_H

#include "base/buffer.h"
#include "index/index_schema.h"
#include "table/column_table.h"

/* What comparing the copy with the table showed. It says nothing of the rows that were in the log,
 * so it holds only while they still are: a rollback may take them out. */
struct verdict {
  bool known, agrees;
  int64_t schema_version, stamp;
  struct buffer skipped; /* of int64_t, ascending */
};

struct index {
  struct source_table table;
  struct connection *connection;
  int references; /* a statement that reloads the schema may disconnect an index that is in use */
  bool connected;
  struct arena arena; /* of the arguments and of every list of columns that it has had */
  struct index_arguments arguments;
  const char *rowid;         /* a name for it in the table */
  struct column_table *copy; /* NULL until the table has been found */

  /* What holds for one version of the schema. */
  bool knows_schema;
  enum index_fit fit;
  int64_t schema_version, expected_stamp;
  struct verdict verdict;

  /* The latest source. If it is settled, it stands until the pager counts another commit. */
  sqlite3_stmt *read_stamp;
  bool settled;
  unsigned data_version;
  struct source *source;

  /* For a loose fit. */
  bool was_compared;
  unsigned quiet_opens; /* since the table may last have changed */
};

/* One operation on an index, inside arena_run(). */
struct index_work {
  struct index *index;
  struct arena arena;
  struct indexed_table *table;

  /* From index_read_changes(). */
  struct source *current; /* the copy's rows, with those that are not current dead; or NULL */
  struct buffer logged;   /* of int64_t, ascending */
  bool has_watermark;
  int64_t watermark;
};

MUST_USE int index_run(struct index *index, void (*work)(void *index_work), struct error *error);

/* Reads the table's definition, and takes over its columns. True if they have changed. */
bool index_read_table(struct index_work *work);

/* Declines if more than `most` rows are in the log. */
void index_read_changes(struct index_work *work, int64_t most);

/* The rows that the copy lacks, each as its rowid and then the columns. */
sqlite3_stmt *index_changed_rows(struct index_work *work);

/* Binds the watermark to ?1. */
sqlite3_stmt *index_prepare(struct index_work *work, const char *sql);

/* The stamp that was stored when the copy was last known to be right, or 0. The statement is left
 * running, which holds the snapshot. */
int64_t index_read_stamp(struct index_work *work);

/* How well the log, the triggers and the guard fit the table. */
enum index_fit index_schema_fit(struct index_work *work);

/* Whether the copy is right, by its stamp, by an earlier verdict, or else by comparing every row.
 */
bool index_is_trusted(struct index_work *work, int64_t stamp);

/* Compares every row, and keeps the verdict. If they differ, *rowid is one place where. */
bool index_compare(struct index_work *work, int64_t stamp, int64_t *rowid);

/* The methods of the source_table, and the work of xCreate. */
int index_open(struct source_table *table, struct source **source, struct error *error);
int index_check(struct source_table *table, struct error *error);
int index_optimize(struct source_table *table, struct error *error);
void index_build(void *index_work);

void index_forget(struct index *index);
void index_drop_sources(struct index_work *work);
void index_release(struct index *index);

#endif

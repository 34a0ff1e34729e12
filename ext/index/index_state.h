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

/* Lists of rowids are buffers of int64_t, in ascending order. */
static inline const int64_t *rowids_of(const struct buffer *list) {
  return (const void *)list->bytes;
}

static inline size_t count_of(const struct buffer *list) {
  return list->length / sizeof(int64_t);
}

/* Moves *at along the list, for a caller that asks about ascending rowids. */
static inline bool is_listed(const struct buffer *list, size_t *at, int64_t rowid) {
  while (*at < count_of(list) && rowids_of(list)[*at] < rowid)
    ++*at;
  return *at < count_of(list) && rowids_of(list)[*at] == rowid;
}

struct log {
  struct buffer rowids;
  struct buffer versions; /* of int64_t: how often each was logged */
};

struct stamp {
  int64_t value; /* see index_objects_fit(); 0 if the copy has yet to be compared */
  int64_t top;   /* the copy's highest rowid */
  int64_t epoch; /* drawn anew whenever entries leave the log */
  bool doubted;  /* some writer has had a TEMP trigger that can skip the index's */
};

/* What comparing the copy with the table showed. It says nothing of the rows that were in the log,
 * so it holds only while they still are: a rollback may take them out. */
struct verdict {
  bool known, agrees;
  int64_t schema_version, stamp, epoch;
  struct buffer skipped;
};

/* The table at an earlier commit, so that only later changes need be read. Within one epoch and one
 * version of the schema, the log only gains entries and their versions only rise. */
struct kept {
  struct source *rows;       /* overlays upon overlays upon the copy; or NULL */
  const struct source *copy; /* which `rows` holds */
  int depth;
  struct log log;
  int64_t epoch, schema_version;
};

struct index {
  struct source_table table;
  struct connection *connection;
  int references; /* a statement that reloads the schema may disconnect an index that is in use */
  bool connected;
  bool outlives_handle; /* DROP TABLE leaves its objects */
  struct index *next;   /* of the connection's unnamed ones */
  int listed_version;   /* of the schema, when such a one last read its table for the catalog */
  struct arena arena;   /* of the arguments and of every list of columns that it has had */
  struct index_arguments arguments;
  const char *rowid;         /* a name for it in the table */
  struct column_table *copy; /* NULL until the table has been found */

  /* What holds for one version of the schema. */
  bool knows_schema;
  enum index_fit fit;
  bool may_miss_deletes;
  int64_t schema_version, expected_stamp;
  struct verdict verdict;
  struct kept kept;

  /* The latest source. If it is settled, it stands until the pager counts another commit. */
  sqlite3_stmt *read_stamp;
  int preparations; /* of that statement */
  bool settled;
  unsigned data_version;
  struct source *source;

  /* For a loose fit. */
  bool was_compared, met_temp_trigger;
  unsigned quiet_opens; /* since the table may last have changed */
};

/* One operation on an index, inside arena_run(). */
struct index_work {
  struct index *index;
  struct arena arena;
  void *context; /* the caller's */
  struct indexed_table *table;
  struct stamp stamp;

  /* From index_read_changes(). */
  const struct source *copy;
  struct source *current; /* the copy's or the kept rows, with those that are not current dead */
  bool is_from_kept;
  struct log log;
  struct buffer outdated; /* if they are the kept rows: the rowids logged since */
  bool has_watermark;
  int64_t watermark;
};

/* index.c */

/* With one reference; NULL when memory runs out. */
struct index *index_allocate(struct connection *connection);
void index_release(struct index *index);
struct index *index_of(struct source_table *table); /* NULL unless it is one */

/* Copies the names. Runs inside arena_run() of the index's arena. */
void index_set_names(struct index *index, const char *schema, const char *name, const char *table);

/* What sieve_optimize knows it by. */
const char *index_title(const struct index *index);

/* If there is no table that can be indexed, that is no failure, but `error` says why. */
MUST_USE int index_find_table(struct index *index, bool *found, struct error *error);

/* Lists it with the connection; and takes it off the list, giving up a reference. */
void index_connect(struct index *index);
void index_disconnect(struct index *index);

MUST_USE int index_run(struct index *index, void (*work)(void *index_work), void *context,
                       struct error *error);

/* Reads the table's definition, and takes over its columns. True if they have changed. */
bool index_read_table(struct index_work *work);

void index_forget(struct index *index);
void index_drop_sources(struct index_work *work);

/* Drops its objects. */
MUST_USE int index_destroy(struct index *index, struct error *error);

/* unnamed.c */

/* Finds or adds the one with this schema, name and definition. */
struct index *unnamed_index_open(struct arena *arena, struct connection *connection,
                                 const struct index_arguments *arguments, bool in_memory);
void unnamed_index_close(struct index *index);
const char *unnamed_index_definition(const struct indexed_table *table);

/* changes.c */

/* Binds the watermark to ?1. */
sqlite3_stmt *index_prepare(struct index_work *work, const char *sql);
bool index_step(struct index_work *work, sqlite3_stmt *statement);

/* The first value of a query, or 0. */
int64_t index_ask(struct index_work *work, const char *sql);

/* The quoted name of one of the index's tables, or for NULL of the ordinary table. */
const char *index_table_name(struct index_work *work, const char *suffix);

/* It counts whole pages, and reads no entry. */
int64_t index_count_log(struct index_work *work);

/* These decline if more than `most` rows are in the log. */
void index_read_log(struct index_work *work, int64_t most);
void index_read_changes(struct index_work *work, int64_t most, bool may_use_kept);

/* Adds the rows that work->current lacks, unless that would leave more than `most` in memory. */
void index_add_changed_rows(struct index_work *work, int64_t most);

/* Marks all of work->current as outdated. */
void index_distrust_rows(struct index_work *work);

/* Keeps work->current, which is complete and committed, if that saves enough reading. */
void index_keep(struct index_work *work);
void index_drop_kept(struct index *index);
void index_log_free(struct log *log);

/* trust.c */

/* Sets work->stamp. The statement is left running, which holds the snapshot. */
void index_read_stamp(struct index_work *work);

/* How well the log, the triggers and the guard fit the table. */
enum index_fit index_schema_fit(struct index_work *work);

/* Whether a write may have got past the log since the last comparison. */
bool index_is_in_doubt(const struct index_work *work);

/* Whether the copy is right, by its stamp, by an earlier verdict, or else by comparing every row.
 */
bool index_is_trusted(struct index_work *work);

/* Compares every row, and keeps the verdict. If they differ, *rowid is one place where. */
bool index_compare(struct index_work *work, int64_t *rowid);

/* Notes that the copy is wrong; and whether that is known. */
void index_condemn(struct index_work *work);
bool index_is_condemned(const struct index_work *work);

/* Whether the table has as many rows as a source has alive, or cannot have lost any unnoticed. */
bool index_count_agrees(struct index_work *work, const struct source *source);

/* read.c and estimate.c: the methods of the source_table */

int index_open(struct source_table *table, struct source **source, struct error *error);
int index_glance(struct source_table *table, struct source **source, double *rows,
                 struct error *error);
double index_seconds_to_open(struct source_table *table);

/* Turns a failure that is the index's alone into SIEVE_DECLINED. */
int index_decline(const struct index *index, int status, struct error *error);

/* Reads the stamp, and says whether the latest source is still that of the snapshot. */
bool index_source_stands(struct index_work *work);

/* write.c */

int index_check(struct source_table *table, struct error *error);
int index_optimize(struct source_table *table, struct error *error);

/* Whether a failure lies with the index or its table, and not with a lock, the disk or memory. */
bool index_is_at_fault(int status);

/* Makes the objects and copies the table. */
void index_build(void *index_work);

/* When the next step is wanted. */
enum step {
  STEP_DONE,
  STEP_SOON,   /* more changes may wait */
  STEP_AT_ONCE /* the triggers were replaced, and the copy has yet to be compared */
};

/* One short piece of the work of index_optimize(), if any is worth a write. Comparing rows is not
 * short, but comes before the first write. */
MUST_USE int index_take_step(struct index *index, enum step *step, struct error *error);

/* Records that this connection's inserts may get past the triggers. */
MUST_USE int index_raise_doubt(struct index *index, enum step *step, struct error *error);

/* Only replaces outdated triggers, which may name a column that is about to be dropped. */
MUST_USE int index_refit(struct index *index, enum step *step, struct error *error);

#endif

/* INSERT ... SELECT by columns; see rewrite/offer.h. */
#include "base/counters.h"
#include "base/parallel.h"
#include "rewrite/offer.h"
#include "vtab/table.h"
#include "vtab/table_append.h"

enum {
  SET_SEGMENTS = 4 /* whose chunks are made at a time */
};

struct taking {
  struct table *table;
  struct offer *offer;
  struct arena arena;
  int *sources; /* for each column of the table: the offer's, or -1 */
  struct chunk *chunks;
  int64_t first; /* of the rows in the chunks */
  uint32_t rows;
  struct table_append append;
};

static int column_named(const struct table *table, const char *name) {
  for (int i = 0; i < table->listed.column_count; i++)
    if (sqlite3_stricmp(table->listed.columns[i].name, name) == 0)
      return i;
  return -1;
}

/* False if the rowid is named, or a column twice. */
static bool match_columns(struct taking *taking) {
  for (int i = 0; i < taking->table->listed.column_count; i++)
    taking->sources[i] = -1;
  for (int i = 0; i < taking->offer->column_count; i++) {
    const char *name = offer_name(taking->offer, i);
    int column = name ? column_named(taking->table, name) : i;
    if (column < 0 || taking->sources[column] >= 0)
      return false;
    taking->sources[column] = i;
  }
  return true;
}

/* What then becomes of the other rows is SQLite's to say. */
static bool breaks_constraint(const struct taking *taking) {
  for (int i = 0; i < taking->table->listed.column_count; i++)
    if (taking->table->not_null[i] &&
        (taking->sources[i] < 0 || offer_has_null(taking->offer, taking->sources[i])))
      return true;
  return false;
}

static int make_chunk(void *context, int64_t column, int worker, struct error *error) {
  (void)worker;
  const struct taking *taking = context;
  int source = taking->sources[column];
  struct chunk *chunk = &taking->chunks[column];
  int status = source >= 0 ? offer_chunk(taking->offer, source, taking->first, taking->rows, chunk)
                           : chunk_repeat(value_null(), taking->rows, chunk);
  return status == SQLITE_OK ? status : error_no_memory(error);
}

static int append_set(struct taking *taking, struct error *error) {
  int count = taking->table->listed.column_count;
  int status = parallel_for(count, make_chunk, taking, error);
  if (status == SQLITE_OK)
    status = table_append_ahead(&taking->append, taking->chunks, error);
  for (int i = 0; i < count; i++)
    chunk_free(&taking->chunks[i]);
  return status;
}

static int note(const struct taking *taking, double start, struct error *error) {
  const struct table *table = taking->table;
  struct report_step *step =
      report_add(&table->connection->profile, "write", "host", "%s", table->listed.name);
  if (!step)
    return error_no_memory(error);
  step->seconds = clock_seconds() - start;
  step->rows = taking->append.rows;
  return SQLITE_OK;
}

static void take(void *context) {
  struct taking *taking = context;
  struct table *table = taking->table;
  struct offer *offer = taking->offer;
  struct arena *arena = &taking->arena;
  taking->sources = arena_array(arena, table->listed.column_count, sizeof *taking->sources);
  taking->chunks = arena_array(arena, table->listed.column_count, sizeof *taking->chunks);
  bool has_rows;
  int64_t rows = offer->rows;
  arena_check(arena,
              column_table_last_rowid(table->rows, &offer->last_rowid, &has_rows, arena->error));
  if (offer->last_rowid > INT64_MAX - rows || !match_columns(taking) || breaks_constraint(taking))
    return;
  double start = clock_seconds();
  table_append_begin(table, &taking->append);
  int64_t most = (int64_t)taking->append.segment_rows * SET_SEGMENTS;
  for (; taking->first < rows; taking->first += taking->rows) {
    taking->rows = (uint32_t)(rows - taking->first < most ? rows - taking->first : most);
    arena_check(arena, append_set(taking, arena->error));
  }
  arena_check(arena, table_append_chunks(&taking->append, NULL, arena->error));
  arena_check(arena, note(taking, start, arena->error));
  offer->is_taken = true;
}

int table_take_offer(struct table *table, struct offer *offer, struct error *error) {
  if (sqlite3_stricmp(offer->table, table->listed.name) != 0)
    return SQLITE_OK;
  struct taking taking = {.table = table, .offer = offer};
  int status = arena_run(&taking.arena, take, &taking, error);
  table_append_close(&taking.append);
  arena_clear(&taking.arena);
  return status;
}

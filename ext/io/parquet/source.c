#include "io/parquet/source.h"

#include "column/chunk_affinity.h"
#include "column/decimal.h"
#include "io/parquet/column.h"
#include "io/parquet/device_choice.h"
#include "io/parquet/pool.h"
#include "io/parquet/statistics.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_PART_ROWS = 1 << 18,
  MOST_PARTS_A_GROUP = 1 << 12, /* however small chunk_bytes is, unless MOST_PART_ROWS needs more */
  PART_LIMIT = 1 << 22,
  SAMPLE_ROWS = 1024
};

/* Where one of the table's columns comes from in one file. */
struct binding {
  int column;            /* of the file, or -1 for `constant` */
  struct value constant; /* from a folder, or NULL */
  enum affinity wanted;  /* the table's, if the file's numbers must be converted; else NONE */
};

struct slice {
  struct parquet_run run;
  const struct binding *bindings;
  int64_t first_row; /* within the source */
};

struct column_notes {
  struct chunk_summary *summaries; /* one a part, made at first need */
  bool sampled, repetitive;
};

struct parquet_source {
  struct source base;
  struct arena arena;
  struct parquet_pool *pool;
  struct part *parts;
  struct slice *slices; /* one a part */
  struct column_notes *notes;
  struct device_costs device_costs;
};

/* Chunks */

static int make_rowids(const struct slice *slice, struct chunk *chunk) {
  uint32_t rows = slice->run.rows;
  *chunk = (struct chunk){CHUNK_INTEGER, rows, .integers = malloc(rows * sizeof *chunk->integers)};
  for (uint32_t i = 0; chunk->integers && i < rows; i++)
    chunk->integers[i] = slice->first_row + i + 1;
  return chunk->integers ? SQLITE_OK : SQLITE_NOMEM;
}

struct request {
  struct fetched base;
  struct parquet_pool *pool;
  struct slice slice;
  int column;
};

static int decode(struct fetched *fetched, struct chunk *chunk, struct error *error) {
  const struct request *request = (struct request *)fetched;
  const struct slice *slice = &request->slice;
  if (request->column == COLUMN_ROWID)
    return make_rowids(slice, chunk) == SQLITE_OK ? SQLITE_OK : error_no_memory(error);
  const struct binding *binding = &slice->bindings[request->column];
  if (binding->column < 0)
    return chunk_repeat(binding->constant, slice->run.rows, chunk) == SQLITE_OK
               ? SQLITE_OK
               : error_no_memory(error);
  int status =
      parquet_pool_read(request->pool, request->column, slice->run, binding->column, chunk, error);
  if (status == SQLITE_OK && binding->wanted != AFFINITY_NONE)
    status = chunk_apply_affinity(chunk, binding->wanted, NULL, error);
  return status;
}

static int fetch(struct source *base, int part, int column, struct fetched **fetched,
                 struct error *error) {
  struct parquet_source *source = (struct parquet_source *)base;
  struct request *request = malloc(sizeof *request);
  if (!request)
    return error_no_memory(error);
  *request =
      (struct request){{decode, fetched_free_plain}, source->pool, source->slices[part], column};
  *fetched = &request->base;
  return SQLITE_OK;
}

static int decode_nothing(struct fetched *fetched, struct chunk *chunk, struct error *error) {
  (void)fetched, (void)chunk, (void)error;
  return SQLITE_OK;
}

/* A constant needs one row. A row group's dictionary comes with its first part. */
static int fetch_values(struct source *base, int part, int column, struct fetched **fetched,
                        struct error *error) {
  const struct slice *slice = &((struct parquet_source *)base)->slices[part];
  int stored = column == COLUMN_ROWID ? 0 : slice->bindings[column].column;
  const struct parquet_file *file = slice->run.file;
  if (stored >= 0) {
    const struct parquet_node *field = file->fields[stored];
    const struct parquet_extent *extent =
        &file->groups[slice->run.group].extents[field->first_leaf];
    if (column == COLUMN_ROWID || !parquet_is_flat(field) || field->type == PARQUET_BOOLEAN ||
        !extent->only_dictionary || extent->unavailable || extent->null_count == extent->entries)
      return SQLITE_OK;
  }
  int status = fetch(base, part, column, fetched, error);
  if (status != SQLITE_OK)
    return status;
  ((struct request *)*fetched)->slice.run.rows = stored < 0 ? 1 : 0;
  if (slice->run.first > 0)
    (*fetched)->decode = decode_nothing;
  return SQLITE_OK;
}

/* On a device */

/* False if some rows are not simply those of a file's column. */
static bool list_stretches(const struct parquet_source *source, const struct column_load *load,
                           struct buffer *list) {
  const struct opened_layout *opened = layout_opened(load->layout);
  struct stretch *last = NULL;
  for (int64_t row = 0; row < load->batch->rows;) {
    struct piece piece = batch_piece_at(&source->base, load->batch, row);
    struct parquet_run run = source->slices[piece.part].run;
    struct binding binding = source->slices[piece.part].bindings[load->layout->column];
    struct code_range codes = opened->ranges[opened->leaf_count + piece.part];
    int64_t first = run.first + piece.first;
    if (binding.column < 0 || binding.wanted != AFFINITY_NONE)
      return false;
    if (!last || first == 0) {
      if (!(last = (struct stretch *)buffer_extend(list, sizeof *last)))
        return false;
      *last = (struct stretch){run.file, run.group, binding.column, first, .batch_row = row, codes};
    }
    last->end = first + piece.rows;
    last->codes = code_range_union(last->codes, codes);
    row += piece.rows;
  }
  return true;
}

static int load_column(struct source *base, const struct column_load *load, struct error *error) {
  struct parquet_source *source = (struct parquet_source *)base;
  struct buffer list = {0};
  bool is_stored = load->layout->column != COLUMN_ROWID && list_stretches(source, load, &list);
  struct stretches stretches = {(struct stretch *)list.bytes,
                                (int)(list.length / sizeof(struct stretch)), base->connection,
                                &source->device_costs};
  int status =
      is_stored ? decode_either_way(load, stretches, error) : load->by_host(load->context, error);
  buffer_free(&list);
  return status;
}

/* Summaries */

/* Both conversions keep the order, so bounds stay bounds. */
static void conform_summary(struct chunk_summary *summary, enum affinity affinity) {
  unsigned nulls = summary->types & 1U << SQLITE_NULL;
  if (summary->types == nulls)
    return;
  summary->types = nulls | 1U << SQLITE_FLOAT;
  summary->types |= affinity == AFFINITY_REAL ? 0 : 1U << SQLITE_INTEGER;
  affinity_apply_alone(&summary->low, affinity);
  affinity_apply_alone(&summary->high, affinity);
  summary->whole_is_integer = affinity != AFFINITY_REAL && value_is_number(&summary->low) &&
                              fabs(number_as_real(&summary->low)) < 0x1p53 &&
                              fabs(number_as_real(&summary->high)) < 0x1p53;
}

/* Whether text that is not stored as a dictionary would suit one. The first such part's first rows
 * speak for the whole column. It is only a hint, so a failure is left for the real read to find. */
static bool sample_repeats(struct parquet_source *source, const struct slice *slice, int column) {
  struct column_notes *notes = &source->notes[column];
  if (notes->sampled)
    return notes->repetitive;
  struct parquet_run run = slice->run;
  run.rows = run.rows < SAMPLE_ROWS ? run.rows : SAMPLE_ROWS;
  struct chunk chunk = {0};
  struct chunk_summary summary = {0};
  struct error ignored;
  if (parquet_pool_read(source->pool, column, run, slice->bindings[column].column, &chunk,
                        &ignored) == SQLITE_OK)
    chunk_summarize(&chunk, &summary);
  chunk_free(&chunk);
  notes->sampled = true;
  return notes->repetitive = summary.repetitive;
}

static struct chunk_summary summarize_slice(struct parquet_source *source,
                                            const struct slice *slice, int column) {
  struct binding binding = slice->bindings[column];
  if (binding.column < 0)
    return chunk_summary_of(&binding.constant, 1);
  struct chunk_summary summary =
      parquet_summarize(&source->arena, slice->run.file, slice->run.group, binding.column);
  if (binding.wanted != AFFINITY_NONE)
    conform_summary(&summary, binding.wanted);
  if (summary.types & 1U << SQLITE_TEXT && !summary.repetitive)
    summary.repetitive = sample_repeats(source, slice, column);
  return summary;
}

struct summarizing {
  struct parquet_source *source;
  int column;
};

static void summarize_column(void *context) {
  const struct summarizing *work = context;
  struct parquet_source *source = work->source;
  struct chunk_summary *summaries =
      arena_array(&source->arena, (size_t)source->base.part_count, sizeof *summaries);
  struct chunk_summary of_group = {0};
  struct page_index index = {0};
  for (int i = 0; i < source->base.part_count; i++) {
    struct parquet_run run = source->slices[i].run;
    struct binding binding = source->slices[i].bindings[work->column];
    if (run.first == 0) {
      of_group = summarize_slice(source, &source->slices[i], work->column);
      bool may_narrow = binding.column >= 0 && binding.wanted == AFFINITY_NONE &&
                        of_group.low.type != SQLITE_NULL &&
                        run.rows < run.file->groups[run.group].rows;
      index = may_narrow ? page_index_read(&source->arena, run.file, run.group, binding.column)
                         : (struct page_index){0};
    }
    summaries[i] = of_group;
    if (index.count > 0)
      parquet_narrow(&source->arena, run.file->fields[binding.column], index, run.first, run.rows,
                     &summaries[i]);
  }
  source->notes[work->column].summaries = summaries;
}

static int summarize(struct source *base, int part, int column, struct chunk_summary *summary,
                     struct error *error) {
  struct parquet_source *source = (struct parquet_source *)base;
  if (column == COLUMN_ROWID) {
    const struct slice *slice = &source->slices[part];
    struct value ends[] = {value_integer(slice->first_row + 1),
                           value_integer(slice->first_row + slice->run.rows)};
    *summary = chunk_summary_of(ends, 2);
    return SQLITE_OK;
  }
  int status = SQLITE_OK;
  if (!source->notes[column].summaries)
    status =
        arena_run(&source->arena, summarize_column, &(struct summarizing){source, column}, error);
  if (status == SQLITE_OK)
    *summary = source->notes[column].summaries[part];
  return status;
}

/* A profile that lacks a step for want of memory is no reason to fail a query. */
static void finish(struct source *base) {
  struct parquet_source *source = (struct parquet_source *)base;
  struct device_costs *device = &source->device_costs;
  struct report *profile = &base->connection->profile;
  struct read_costs costs = parquet_pool_drain(source->pool);
  read_costs_add(&costs, &device->host);
  if (costs.read_bytes > 0)
    (void)!read_costs_report(&costs, base->name, profile);
  if (device->kernels.decoded_rows > 0)
    (void)!read_costs_report_kernels(&device->kernels, device->is_gpu, base->name, profile);
  *device = (struct device_costs){0};
}

static void destroy(struct source *base) {
  arena_clear(&((struct parquet_source *)base)->arena);
  free(base);
}

/* Opening */

struct opening {
  struct parquet_source *source;
  const struct source_table *table;
  struct parquet_dataset *dataset;
  struct read_limits limits;
};

static enum affinity conversion_for(struct arena *arena, const struct opening *opening,
                                    const struct parquet_file *file, int stored, int column) {
  const struct column_type *from = &file->columns[stored], *to = &opening->table->columns[column];
  if (from->affinity == AFFINITY_BLOB || to->affinity == AFFINITY_BLOB)
    return AFFINITY_NONE;
  if ((from->affinity == AFFINITY_TEXT) != (to->affinity == AFFINITY_TEXT))
    arena_fail(arena, SQLITE_ERROR,
               "column '%s' is %s in '%s' but %s in table %s; drop the table and create it again",
               to->name, from->declared, file->path, to->declared, opening->table->name);
  bool differ = (from->affinity == AFFINITY_REAL) != (to->affinity == AFFINITY_REAL);
  return differ ? to->affinity : AFFINITY_NONE;
}

static const struct binding *bind_file(struct arena *arena, const struct opening *opening,
                                       int index) {
  const struct source_table *table = opening->table;
  const struct parquet_file *file = opening->dataset->files[index];
  const struct hive *hive = &opening->dataset->hive;
  struct binding *bindings = arena_array(arena, (size_t)table->column_count, sizeof *bindings);
  bool related = false;
  for (int i = 0; i < table->column_count; i++) {
    const struct column_type *column = &table->columns[i];
    int stored = column_named(file->columns, file->column_count, column->name, i);
    if (stored < 0) /* the table may know a frame's index by its made-up name */
      stored = parquet_field_stored_as(file, column->name);
    int key = column_named(hive->columns, hive->count, column->name, 0);
    bindings[i] = (struct binding){stored, value_null(), AFFINITY_NONE};
    if (stored >= 0)
      bindings[i].wanted = conversion_for(arena, opening, file, stored, i);
    else if (key >= 0)
      bindings[i].constant = hive_value(hive, index, key, column->affinity);
    related |= stored >= 0;
  }
  if (!related)
    arena_fail(arena, SQLITE_ERROR,
               "'%s' has none of the columns of table %s; move the file, or drop the table and "
               "create it again",
               file->path, table->name);
  return bindings;
}

/* Covers everything that the file's chunks depend on. */
static struct hash file_identity(const struct parquet_file *file, const struct binding *bindings,
                                 int count) {
  struct hash hash = hash_bytes(&file->stamp, sizeof file->stamp);
  for (int i = 0; i < count; i++) {
    const struct value *constant = &bindings[i].constant;
    int64_t words[] = {bindings[i].column, bindings[i].wanted, constant->type,
                       value_has_bytes(constant) ? constant->length : constant->integer};
    hash = hash_extend(hash, words, sizeof words);
    if (value_has_bytes(constant))
      hash = hash_extend(hash, constant->bytes, constant->length);
  }
  return hash;
}

static int64_t part_rows(const struct opening *opening, const struct parquet_file *file, int group,
                         const struct binding *bindings) {
  double width = 0;
  for (int i = 0; i < opening->table->column_count; i++)
    width += bindings[i].column < 0 ? sizeof(uint32_t) + 1
                                    : parquet_column_width(file, group, bindings[i].column);
  double rows = (double)file->groups[group].rows;
  double most = fmax((double)opening->limits.chunk_bytes / width, rows / MOST_PARTS_A_GROUP);
  return (int64_t)ceil(rows / ceil(rows / fmin(most, MOST_PART_ROWS)));
}

static void add_part(struct parquet_source *source, struct slice slice, struct hash identity) {
  int64_t place[] = {slice.run.group, slice.run.first, slice.run.rows, slice.first_row};
  struct part part = {slice.run.rows, .identity = hash_extend(identity, place, sizeof place)};
  int count = source->base.part_count;
  ARENA_PUSH(&source->arena, source->slices, count, slice);
  ARENA_PUSH(&source->arena, source->parts, source->base.part_count, part);
  source->base.rows += slice.run.rows;
}

static void add_file(const struct opening *opening, int index) {
  struct parquet_source *source = opening->source;
  const struct parquet_file *file = opening->dataset->files[index];
  const struct binding *bindings = bind_file(&source->arena, opening, index);
  struct hash identity = file_identity(file, bindings, opening->table->column_count);
  for (int group = 0; group < file->group_count; group++) {
    int64_t rows = file->groups[group].rows;
    int64_t step = rows > 0 ? part_rows(opening, file, group, bindings) : 1;
    if (rows / step >= PART_LIMIT - source->base.part_count)
      arena_fail(&source->arena, SQLITE_TOOBIG,
                 "with '%s', table %s passes the limit of %d parts; raise chunk_bytes, or match "
                 "fewer files",
                 file->path, opening->table->name, PART_LIMIT);
    for (int64_t first = 0; first < rows; first += step) {
      struct parquet_run run = {file, group, first,
                                (uint32_t)(rows - first < step ? rows - first : step)};
      add_part(source, (struct slice){run, bindings, source->base.rows}, identity);
    }
  }
}

static void build(void *context) {
  const struct opening *opening = context;
  struct parquet_source *source = opening->source;
  struct arena *arena = &source->arena;
  int count = opening->table->column_count;
  opening->dataset->references++;
  arena_defer(arena, parquet_dataset_release, opening->dataset);
  source->pool = parquet_pool_create(count, opening->limits);
  if (!source->pool)
    arena_check(arena, error_no_memory(arena->error));
  arena_defer(arena, parquet_pool_destroy, source->pool);
  source->notes = arena_array(arena, (size_t)count, sizeof *source->notes);
  source->base.name = arena_printf(arena, "%s", opening->table->name);
  source->base.column_count = count;
  for (int i = 0; i < opening->dataset->paths.count; i++)
    add_file(opening, i);
  source->base.parts = source->parts;
}

int parquet_source_open(struct connection *connection, const struct source_table *table,
                        struct parquet_dataset *dataset, struct read_limits limits,
                        struct source **source, struct error *error) {
  static const struct source_methods methods = {
      summarize,           fetch,           destroy, .fetch_values = fetch_values,
      .load = load_column, .finish = finish};
  struct opening opening = {calloc(1, sizeof *opening.source), table, dataset, limits};
  *source = NULL;
  if (!opening.source)
    return error_no_memory(error);
  opening.source->base =
      (struct source){&methods, connection, .references = 1, .slow_to_read = true};
  int status = arena_run(&opening.source->arena, build, &opening, error);
  if (status == SQLITE_OK)
    *source = &opening.source->base;
  else
    destroy(&opening.source->base);
  return status;
}

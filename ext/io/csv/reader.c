/* A round reads a stretch of the file and cuts it into blocks at the ends of rows. The blocks are
 * split side by side, and then the columns are read side by side into one set of chunks. */
#include "io/csv/reader.h"

#include "base/counters.h"
#include "base/parallel.h"
#include "io/csv/verdict.h"

#include <stdlib.h>

enum {
  ROUND_BYTES = 16 << 20,
  ROW_SLACK = 1 << 20, /* by which a row may pass pass_bytes */
  BLOCKS_A_CORE = 4,
  BLOCKS_LIMIT = BLOCKS_A_CORE * PARALLEL_LIMIT,
  GROWTH = 8, /* about the most that decoding multiplies the bytes by */
  ROW_BYTES_LIMIT = 1000000000
};

struct csv_reader {
  struct reader base;
  struct arena arena;
  const struct csv_options *options;
  struct text_file file;
  struct csv_dialect dialect;
  struct csv_survey *survey;
  struct csv_column *columns;
  struct column_type *types;
  bool *takes_integers;
  size_t round_bytes, row_bytes_limit;
  int64_t offset; /* of the next round */
  struct buffer text;
  struct csv_block blocks[BLOCKS_LIMIT];
  int block_limit, block_count;
  struct chunk *chunks; /* that the round fills; NULL in a survey */
};

/* The length of the rows from `start` on that are complete and well quoted. */
static size_t whole_rows(const struct csv_reader *reader, size_t start) {
  const struct buffer *text = &reader->text;
  size_t at = start, length = 0;
  while (csv_scan(reader->dialect.syntax, text->bytes + at, text->length - at, 0, &length) ==
         CSV_ROW_END)
    at += length;
  return at - start;
}

/* What is left over is read again by the next round. A fault is only reported when it lies in the
 * first block, so that any fault before it is met first. */
static int cut_blocks(struct csv_reader *reader, struct error *error) {
  struct buffer *text = &reader->text;
  bool last = reader->offset + (int64_t)text->length == reader->file.size;
  while (!last && text->length > 0 && text->bytes[text->length - 1] == '\r')
    text->length--; /* an LF may follow */
  size_t size = reader->round_bytes / reader->block_limit * 15 / 16;
  for (size_t at = 0; at < text->length && reader->block_count < reader->block_limit;) {
    size_t length = 0;
    enum csv_stop stop =
        csv_scan(reader->dialect.syntax, text->bytes + at, text->length - at, size, &length);
    size_t sound =
        stop == CSV_ROW_END || (stop == CSV_TEXT_END && last) ? 0 : whole_rows(reader, at);
    if (sound > 0) {
      stop = CSV_ROW_END;
      length = sound;
    }
    if (at == 0 && (stop == CSV_STRAY_QUOTE || (stop == CSV_OPEN_QUOTE && last)))
      return text_file_fail(&reader->file, reader->offset + (int64_t)length, error, "%s",
                            csv_stop_message(stop));
    if (stop != CSV_ROW_END && (stop != CSV_TEXT_END || !last))
      break;
    struct csv_block *block = &reader->blocks[reader->block_count++];
    block->bytes = text->bytes + at;
    block->length = length;
    block->offset = reader->offset;
    reader->offset += (int64_t)length;
    at += length;
  }
  return SQLITE_OK;
}

/* Leaves no blocks only at the end of the file. */
static int read_round(struct csv_reader *reader, struct error *error) {
  double start = clock_seconds();
  reader->block_count = 0;
  int status = SQLITE_OK;
  size_t bytes = reader->round_bytes;
  while (status == SQLITE_OK && reader->block_count == 0 && reader->offset < reader->file.size) {
    if (bytes > 2 * reader->row_bytes_limit)
      return text_file_fail(&reader->file, reader->offset, error,
                            "the row is longer than pass_bytes; raise that, or look for a quote "
                            "that is never closed");
    status = text_file_read(&reader->file, reader->offset, bytes, &reader->text, error);
    if (status == SQLITE_OK)
      status = cut_blocks(reader, error);
    reader->base.costs.read_bytes += (int64_t)reader->text.length;
    bytes *= 2;
  }
  reader->base.costs.read_seconds += clock_seconds() - start;
  reader->base.progress = (double)reader->offset / (double)reader->file.size;
  return status;
}

static int split_block(void *context, int64_t block, int worker, struct error *error) {
  (void)worker;
  struct csv_reader *reader = context;
  return csv_block_split(&reader->blocks[block], &reader->file, &reader->dialect,
                         reader->takes_integers, error);
}

static int read_column(void *context, int64_t column, int worker, struct error *error) {
  (void)worker;
  struct csv_reader *reader = context;
  int status = csv_column_read(&reader->columns[column], reader->blocks, reader->block_count,
                               reader->chunks ? &reader->chunks[column] : NULL);
  return status == SQLITE_OK ? status : error_no_memory(error);
}

static int run_round(struct csv_reader *reader, struct chunk *chunks, struct error *error) {
  int status = read_round(reader, error);
  double start = clock_seconds();
  reader->chunks = chunks;
  for (int i = 0; i < reader->base.column_count; i++)
    reader->takes_integers[i] = csv_column_takes_integers(&reader->columns[i]);
  if (status == SQLITE_OK)
    status = parallel_for(reader->block_count, split_block, reader, error);
  if (status == SQLITE_OK)
    status = parallel_for(reader->base.column_count, read_column, reader, error);
  reader->base.costs.decode_seconds += clock_seconds() - start;
  return status;
}

/* Returns whether any column is now to be read or declared in another way than before. */
static bool judge_columns(struct csv_reader *reader) {
  unsigned marks = csv_proven_marks(reader->columns, reader->base.column_count);
  bool changed = false;
  for (int i = 0; i < reader->base.column_count; i++) {
    struct csv_column *column = &reader->columns[i];
    struct csv_verdict old = column->verdict, new = csv_judge(column, marks);
    enum affinity affinity = column->type.affinity;
    bool holds_any = affinity == AFFINITY_BLOB || affinity == AFFINITY_NUMERIC;
    changed |= new.style != old.style || new.doubt != old.doubt ||
               (column->is_found && new.type != old.type) ||
               (holds_any && new.is_text != old.is_text);
    column->verdict = new;
  }
  return changed;
}

/* A guess is only made where nothing is in doubt, since later rows may settle that. Nor is TEXT
 * guessed, as the reader does not look into text. */
static bool knows_enough(const struct csv_reader *reader) {
  bool is_open = false, in_doubt = false;
  for (int i = 0; i < reader->base.column_count; i++) {
    const struct csv_column *column = &reader->columns[i];
    is_open |= csv_column_is_open(column);
    in_doubt |= column->verdict.doubt != DOUBT_NONE ||
                (!column->type.declared && csv_column_is_open(column) && column->verdict.is_text &&
                 *column->verdict.type);
  }
  const struct csv_survey *survey = reader->survey;
  return !is_open || survey->offset >= reader->file.size ||
         (survey->may_guess && survey->offset > reader->dialect.start && !in_doubt);
}

int csv_reader_survey(struct reader *base, bool *done, struct error *error) {
  struct csv_reader *reader = (struct csv_reader *)base;
  int status = SQLITE_OK;
  judge_columns(reader);
  *done = knows_enough(reader);
  if (!*done) {
    reader->offset = reader->survey->offset;
    status = run_round(reader, NULL, error);
    reader->survey->offset = reader->offset;
  }
  reader->offset = reader->dialect.start;
  for (int i = 0; i < base->column_count; i++) {
    const struct csv_column *column = &reader->columns[i];
    const char *declared = column->type.declared ? column->type.declared : column->verdict.type;
    reader->types[i] =
        (struct column_type){column->type.name, declared, NULL, affinity_of_type(declared)};
  }
  return status;
}

void csv_reader_set_column(struct reader *base, int column, const char *name, const char *declared,
                           bool is_found) {
  struct csv_reader *reader = (struct csv_reader *)base;
  csv_column_declare(&reader->columns[column], name, declared);
  reader->columns[column].is_found = is_found;
}

static int next_set(struct reader *base, struct chunk *chunks, struct error *error) {
  struct csv_reader *reader = (struct csv_reader *)base;
  int status = SQLITE_OK;
  while (status == SQLITE_OK && chunks->rows == 0 && reader->offset < reader->file.size) {
    for (int i = 0; i < base->column_count; i++)
      chunk_free(&chunks[i]);
    status = run_round(reader, chunks, error);
    if (status == SQLITE_OK && judge_columns(reader) && reader->survey->may_guess)
      return error_set(error, SIEVE_DECLINED, "the first rows of %s misled", base->name);
    for (int i = 0; i < base->column_count && status == SQLITE_OK; i++)
      status = csv_verdict_check(&reader->columns[i], &reader->file, error);
  }
  base->costs.decoded_rows += chunks->rows;
  return status;
}

static void close_reader(struct reader *base) {
  struct csv_reader *reader = (struct csv_reader *)base;
  for (int i = 0; i < reader->block_limit; i++)
    free(reader->blocks[i].spans);
  buffer_free(&reader->text);
  text_file_close(&reader->file);
  arena_clear(&reader->arena);
  free(reader);
}

static void start_survey(void *context) {
  const struct csv_reader *reader = context;
  struct csv_survey *survey = reader->survey;
  if (survey->evidence && survey->column_count != reader->dialect.column_count)
    arena_fail(survey->arena, SQLITE_ERROR, "%s changed while it was read", reader->file.path);
  if (survey->evidence)
    return;
  survey->offset = reader->dialect.start;
  survey->column_count = reader->dialect.column_count;
  survey->evidence = arena_array(survey->arena, survey->column_count, sizeof *survey->evidence);
}

static void read_header(void *context) {
  struct csv_reader *reader = context;
  struct arena *arena = &reader->arena;
  reader->dialect = csv_dialect_of(arena, &reader->file, reader->options);
  int count = reader->dialect.column_count;
  if (count > INT16_MAX)
    arena_fail(arena, SQLITE_TOOBIG, "%s has more columns than SQLite allows", reader->file.path);
  arena_check(arena, arena_run(reader->survey->arena, start_survey, reader, arena->error));
  reader->columns = arena_array(arena, count, sizeof *reader->columns);
  reader->types = arena_array(arena, count, sizeof *reader->types);
  reader->takes_integers = arena_array(arena, count, sizeof *reader->takes_integers);
  for (int i = 0; i < count; i++) {
    reader->columns[i] =
        (struct csv_column){&reader->dialect, i, .evidence = &reader->survey->evidence[i]};
    csv_column_declare(&reader->columns[i], reader->dialect.names[i], NULL);
    reader->types[i] = (struct column_type){reader->dialect.names[i], "", NULL, AFFINITY_BLOB};
  }
  reader->base.columns = reader->types;
  reader->base.column_count = count;
}

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

int csv_reader_open(struct connection *connection, const char *path,
                    const struct csv_options *options, struct read_limits limits,
                    struct csv_survey *survey, struct reader **opened, struct error *error) {
  static const struct reader_methods methods = {next_set, .close = close_reader};
  struct csv_reader *reader = calloc(1, sizeof *reader);
  if (!reader)
    return error_no_memory(error);
  reader->base = (struct reader){.methods = &methods, .name = path};
  reader->options = options;
  reader->survey = survey;
  reader->block_limit = BLOCKS_A_CORE * parallel_width();
  int64_t allowed = least(limits.pass_bytes, limits.chunk_bytes / GROWTH);
  reader->round_bytes = least(ROUND_BYTES, allowed + 1);
  reader->row_bytes_limit = least(ROW_BYTES_LIMIT - ROW_SLACK, limits.pass_bytes) + ROW_SLACK;
  int status = text_file_open(connection, path, options->encoding, &reader->file, error);
  if (status == SQLITE_OK)
    status = arena_run(&reader->arena, read_header, reader, error);
  if (status == SQLITE_OK)
    *opened = &reader->base;
  else
    close_reader(&reader->base);
  return status;
}

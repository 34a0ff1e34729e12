/* A round reads a stretch of the file, cuts it into blocks at the ends of rows, and parses those
 * side by side. Each block gives one set of chunks. */
#include "io/csv/reader.h"

#include "base/counters.h"
#include "base/parallel.h"
#include "io/csv/block.h"

#include <stdlib.h>

enum {
  BLOCK_BYTES = 1 << 20,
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
  struct column_type *columns;
  bool *settled;
  size_t round_bytes, row_bytes_limit;
  int64_t offset; /* of the next round */
  struct buffer text;
  struct csv_block blocks[BLOCKS_LIMIT];
  int block_limit, block_count, next_block;
  struct chunk *chunks;          /* of each block, a set */
  struct csv_evidence *evidence; /* likewise, and then one set for the whole file */
};

static struct csv_evidence *evidence_of(const struct csv_reader *reader, int64_t block) {
  return reader->evidence + block * reader->base.column_count;
}

static struct chunk *chunks_of(const struct csv_reader *reader, int64_t block) {
  return reader->chunks + block * reader->base.column_count;
}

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
  const struct buffer *text = &reader->text;
  bool last = reader->offset + (int64_t)text->length == reader->file.size;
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
    reader->blocks[reader->block_count++] = (struct csv_block){
        &reader->file, &reader->dialect, text->bytes + at, length, reader->offset};
    reader->offset += (int64_t)length;
    at += length;
  }
  return SQLITE_OK;
}

/* Leaves no blocks only at the end of the file. */
static int read_round(struct csv_reader *reader, struct error *error) {
  double start = clock_seconds();
  reader->block_count = reader->next_block = 0;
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

static int run_round(struct csv_reader *reader, int (*work)(void *, int64_t, int, struct error *),
                     struct error *error) {
  int status = read_round(reader, error);
  double start = clock_seconds();
  if (status == SQLITE_OK)
    status = parallel_for(reader->block_count, work, reader, error);
  reader->base.costs.decode_seconds += clock_seconds() - start;
  return status;
}

static int survey_block(void *context, int64_t block, int worker, struct error *error) {
  (void)worker;
  struct csv_reader *reader = context;
  struct csv_evidence *evidence = evidence_of(reader, block);
  memcpy(evidence, evidence_of(reader, reader->block_limit),
         reader->base.column_count * sizeof *evidence);
  return csv_block_survey(&reader->blocks[block], evidence, error);
}

/* Numbers of different units mean nothing without them, so they are text. */
static void merge_evidence(struct csv_evidence *total, const struct csv_evidence *more) {
  unsigned kinds = total->kinds | more->kinds;
  uint64_t units = total->units | more->units;
  if (total->doubt == DOUBT_NONE)
    *total = *more;
  total->kinds = kinds | (units & (units - 1) ? FIELD_TEXT : 0);
  total->units = units;
}

static bool is_text(unsigned kinds) {
  return kinds & (FIELD_TEXT | FIELD_CODE) || (kinds && !(kinds & FIELD_NUMBER));
}

static const char *type_of(unsigned kinds) {
  if (is_text(kinds))
    return "TEXT";
  if (kinds & (FIELD_REAL | FIELD_SPECIAL))
    return kinds & FIELD_LARGE ? "NUMERIC" : "REAL";
  return kinds ? "INTEGER" : "";
}

static const char *const doubts[] = {
    [DOUBT_STYLE] = "can be read in more than one way; set the option decimal to \",\" or \".\"",
    [DOUBT_DEBIT] =
        "can be read in more than one way; for a negative number make the column INTEGER or REAL",
    [DOUBT_UNIT] =
        "is a number with a unit; to read the number alone set the option units to \"drop\"",
    [DOUBT_MISSING] = "stands among numbers; if it means NULL name it in the option null",
    [DOUBT_HEADING] = "repeats the header, as where files were joined; import those with a glob"};

static int conclude_survey(struct csv_reader *reader, struct error *error) {
  const struct csv_evidence *evidence = evidence_of(reader, reader->block_limit);
  for (int i = 0; i < reader->base.column_count; i++) {
    if (reader->settled[i])
      continue;
    if (evidence[i].doubt != DOUBT_NONE && !is_text(evidence[i].kinds))
      return text_file_fail(&reader->file, evidence[i].odd_offset, error,
                            "'%s' in column \"%s\" %s, or make the column TEXT in the option types",
                            evidence[i].odd, reader->columns[i].name, doubts[evidence[i].doubt]);
    csv_reader_set_column(&reader->base, i, reader->columns[i].name, type_of(evidence[i].kinds));
  }
  reader->offset = reader->dialect.start;
  reader->block_count = reader->next_block = 0;
  return SQLITE_OK;
}

int csv_reader_survey(struct reader *base, bool *done, struct error *error) {
  struct csv_reader *reader = (struct csv_reader *)base;
  int status = run_round(reader, survey_block, error);
  if (status != SQLITE_OK)
    return status;
  struct csv_evidence *total = evidence_of(reader, reader->block_limit);
  bool all_text = true;
  for (int i = 0; i < base->column_count; i++) {
    for (int block = 0; block < reader->block_count; block++)
      merge_evidence(&total[i], &evidence_of(reader, block)[i]);
    all_text &= (total[i].kinds & (FIELD_TEXT | FIELD_CODE)) != 0;
  }
  *done = all_text || reader->offset == reader->file.size;
  return *done ? conclude_survey(reader, error) : SQLITE_OK;
}

void csv_reader_set_column(struct reader *base, int column, const char *name,
                           const char *declared) {
  struct csv_reader *reader = (struct csv_reader *)base;
  reader->columns[column] = (struct column_type){name, declared, NULL, affinity_of_type(declared)};
  reader->settled[column] = true;
  evidence_of(reader, reader->block_limit)[column].kinds |= FIELD_TEXT;
}

static int convert_block(void *context, int64_t block, int worker, struct error *error) {
  (void)worker;
  struct csv_reader *reader = context;
  return csv_block_convert(&reader->blocks[block], reader->columns, chunks_of(reader, block),
                           error);
}

static int next_set(struct reader *base, struct chunk *chunks, struct error *error) {
  struct csv_reader *reader = (struct csv_reader *)base;
  while (chunks->rows == 0) {
    int status = SQLITE_OK;
    if (reader->next_block == reader->block_count)
      status = run_round(reader, convert_block, error);
    if (status != SQLITE_OK || reader->block_count == 0)
      return status;
    struct chunk *set = chunks_of(reader, reader->next_block++);
    for (int i = 0; i < base->column_count; i++) {
      chunk_free(&chunks[i]);
      chunks[i] = set[i];
      set[i] = (struct chunk){0};
    }
  }
  base->costs.decoded_rows += chunks->rows;
  return SQLITE_OK;
}

static void close_reader(struct reader *base) {
  struct csv_reader *reader = (struct csv_reader *)base;
  for (int i = 0; i < reader->block_limit * base->column_count; i++)
    chunk_free(&reader->chunks[i]);
  buffer_free(&reader->text);
  text_file_close(&reader->file);
  arena_clear(&reader->arena);
  free(reader);
}

static void read_header(void *context) {
  struct csv_reader *reader = context;
  struct arena *arena = &reader->arena;
  reader->dialect = csv_dialect_of(arena, &reader->file, reader->options);
  reader->offset = reader->dialect.start;
  size_t count = (size_t)reader->dialect.column_count;
  if (count > INT16_MAX)
    arena_fail(arena, SQLITE_TOOBIG, "%s has more columns than SQLite allows", reader->file.path);
  reader->columns = arena_array(arena, count, sizeof *reader->columns);
  for (size_t i = 0; i < count; i++)
    reader->columns[i] = (struct column_type){reader->dialect.names[i], "", NULL, AFFINITY_BLOB};
  reader->settled = arena_array(arena, count, sizeof *reader->settled);
  reader->chunks = arena_array(arena, count * reader->block_limit, sizeof *reader->chunks);
  reader->evidence =
      arena_array(arena, count * (reader->block_limit + 1), sizeof *reader->evidence);
  reader->base.columns = reader->columns;
  reader->base.column_count = (int)count;
}

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

int csv_reader_open(struct connection *connection, const char *path,
                    const struct csv_options *options, struct read_limits limits,
                    struct reader **opened, struct error *error) {
  static const struct reader_methods methods = {next_set, close_reader};
  struct csv_reader *reader = calloc(1, sizeof *reader);
  if (!reader)
    return error_no_memory(error);
  reader->base = (struct reader){.methods = &methods, .name = path};
  reader->options = options;
  reader->block_limit = BLOCKS_A_CORE * parallel_width();
  int64_t allowed = least(limits.pass_bytes, limits.chunk_bytes / GROWTH);
  reader->round_bytes = least((int64_t)reader->block_limit * BLOCK_BYTES, allowed + 1);
  reader->row_bytes_limit = least(ROW_BYTES_LIMIT - BLOCK_BYTES, limits.pass_bytes) + BLOCK_BYTES;
  int status = text_file_open(connection, path, options->encoding, &reader->file, error);
  if (status == SQLITE_OK)
    status = arena_run(&reader->arena, read_header, reader, error);
  if (status == SQLITE_OK)
    *opened = &reader->base;
  else
    close_reader(&reader->base);
  return status;
}

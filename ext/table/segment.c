#include "table/segment.h"

#include "column/lookup.h"
#include "host/affinity.h"

#include <stdlib.h>

enum {
  BOUND_BYTES = 64, /* longer text and blobs are cut, and so make looser bounds */
  ALL_TYPES = 1 << SQLITE_INTEGER | 1 << SQLITE_FLOAT | 1 << SQLITE_TEXT | 1 << SQLITE_BLOB |
              1 << SQLITE_NULL,
  FLAG_WHOLE_IS_INTEGER = 1,
  FLAG_REPETITIVE = 2,
  FLAG_NUMERIC_TEXT = 4,
  FLAG_VARIED = 8
};

static bool has_numeric_text(const struct chunk *chunk) {
  uint32_t count = chunk->kind == CHUNK_CODED    ? chunk->value_count
                   : chunk->kind == CHUNK_VALUES ? chunk->rows
                                                 : 0;
  for (uint32_t i = 0; i < count; i++) {
    struct value value = chunk->kind == CHUNK_CODED ? chunk->values[i] : chunk_value(chunk, i);
    if (text_may_be_number(&value))
      return true;
  }
  return false;
}

static void put_bounds(struct buffer *entry, struct value low, struct value high) {
  if (value_has_bytes(&low) && low.length > BOUND_BYTES)
    low.length = BOUND_BYTES;
  unsigned char raised[BOUND_BYTES];
  if (value_has_bytes(&high) && high.length > BOUND_BYTES) {
    high.bytes = memcpy(raised, high.bytes, BOUND_BYTES);
    high.length = BOUND_BYTES;
    while (high.length > 0 && ++raised[high.length - 1] == 0)
      high.length--;
    if (high.length == 0)
      high = value_null();
  }
  record_put_value(entry, &low);
  record_put_value(entry, &high);
}

int segment_piece_encode(const struct chunk *chunk, struct segment_piece *piece) {
  chunk_compress(chunk, &piece->stored);
  if (piece->stored.failed)
    return SQLITE_NOMEM;
  struct hash hash = hash_bytes(piece->stored.bytes, piece->stored.length);
  struct chunk_summary summary;
  chunk_summarize(chunk, &summary);
  struct buffer *entry = &piece->entry;
  buffer_append(entry, &hash, sizeof hash);
  record_put_number(entry, summary.types, 1);
  record_put_number(entry,
                    (summary.whole_is_integer ? FLAG_WHOLE_IS_INTEGER : 0) |
                        (summary.repetitive ? FLAG_REPETITIVE : 0) |
                        (summary.varied ? FLAG_VARIED : 0) |
                        (has_numeric_text(chunk) ? FLAG_NUMERIC_TEXT : 0),
                    1);
  record_put_number(entry, (uint64_t)summary.scale + 1, 1);
  buffer_append(entry, &summary.least_magnitude, sizeof summary.least_magnitude);
  record_put_number(entry, (uint64_t)summary.byte_count, 4);
  put_bounds(entry, summary.low, summary.high);
  return entry->failed ? SQLITE_NOMEM : SQLITE_OK;
}

void segment_piece_free(struct segment_piece *piece) {
  buffer_free(&piece->stored);
  buffer_free(&piece->entry);
}

void segment_put_directory(const struct segment_piece *pieces, int column_count, uint32_t rows,
                           struct buffer *directory) {
  assert(rows >= 1 && rows <= SEGMENT_MOST_ROWS);
  record_put_number(directory, rows, 4);
  for (int i = 0; i <= column_count; i++)
    buffer_append(directory, pieces[i].entry.bytes, pieces[i].entry.length);
}

static bool is_possible_bound(const struct value *bound, unsigned types) {
  unsigned numbers = 1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT;
  return bound->type == SQLITE_NULL ||
         types & (value_is_number(bound) ? numbers : 1U << bound->type);
}

static void take_entry(struct record_reader *reader, struct segment_column *column) {
  struct chunk_summary *summary = &column->summary;
  column->hash.low = record_take_number(reader, 8);
  column->hash.high = record_take_number(reader, 8);
  summary->types = (unsigned)record_take_number(reader, 1);
  uint64_t flags = record_take_number(reader, 1);
  summary->whole_is_integer = flags & FLAG_WHOLE_IS_INTEGER;
  summary->repetitive = flags & FLAG_REPETITIVE;
  summary->varied = flags & FLAG_VARIED;
  column->has_numeric_text = flags & FLAG_NUMERIC_TEXT;
  summary->scale = (int)record_take_number(reader, 1) - 1;
  uint64_t magnitude = record_take_number(reader, 8);
  memcpy(&summary->least_magnitude, &magnitude, sizeof magnitude);
  summary->byte_count = (int64_t)record_take_number(reader, 4);
  summary->low = record_take_value(reader);
  summary->high = record_take_value(reader);
  reader->failed |=
      summary->types == 0 || summary->types & ~(unsigned)ALL_TYPES ||
      summary->scale > DECIMAL_MOST_SCALE || !(summary->least_magnitude >= 0) ||
      summary->byte_count > INT32_MAX || !is_possible_bound(&summary->low, summary->types) ||
      !is_possible_bound(&summary->high, summary->types) ||
      (summary->high.type != SQLITE_NULL && value_compare(&summary->low, &summary->high) > 0);
}

static bool take_directory(struct segment *segment) {
  struct record_reader reader = {.next = segment->directory, .left = segment->directory_length};
  segment->rows = (uint32_t)record_take_number(&reader, 4);
  for (int i = 0; i <= segment->column_count; i++) {
    take_entry(&reader, &segment->columns[i]);
    segment->byte_count += segment->columns[i].summary.byte_count;
  }
  const struct chunk_summary *rowids = &segment_column(segment, COLUMN_ROWID)->summary;
  segment->first_rowid = rowids->low.integer;
  segment->last_rowid = rowids->high.integer;
  return record_ended(&reader) && segment->rows > 0 && segment->rows <= SEGMENT_MOST_ROWS &&
         rowids->low.type == SQLITE_INTEGER && rowids->high.type == SQLITE_INTEGER;
}

int segment_open(const void *directory, size_t length, int column_count, struct segment **result) {
  if (length == 0)
    return SQLITE_CORRUPT_VTAB;
  size_t size = sizeof(struct segment) + ((size_t)column_count + 1) * sizeof(struct segment_column);
  struct segment *segment = calloc(1, size + length);
  if (!segment)
    return SQLITE_NOMEM;
  segment->references = 1;
  segment->column_count = column_count;
  segment->directory = memcpy((unsigned char *)segment + size, directory, length);
  segment->directory_length = length;
  segment->directory_hash = hash_bytes(directory, length);
  if (!take_directory(segment)) {
    free(segment);
    return SQLITE_CORRUPT_VTAB;
  }
  *result = segment;
  return SQLITE_OK;
}

bool segment_describes(struct segment *segment, int column, const struct chunk *chunk) {
  const struct segment_column *entry = segment_column(segment, column);
  const struct chunk_summary *claim = &entry->summary;
  struct chunk_summary truth;
  chunk_summarize(chunk, &truth);
  bool bounded =
      truth.low.type == SQLITE_NULL ||
      (value_compare(&claim->low, &truth.low) <= 0 &&
       (claim->high.type == SQLITE_NULL || value_compare(&claim->high, &truth.high) >= 0));
  return bounded && !(truth.types & ~claim->types) && claim->byte_count == truth.byte_count &&
         (claim->scale < 0 || (truth.scale >= 0 && truth.scale <= claim->scale)) &&
         (!claim->whole_is_integer || truth.whole_is_integer) &&
         claim->least_magnitude <= truth.least_magnitude &&
         (entry->has_numeric_text || !has_numeric_text(chunk));
}

static size_t dead_words(const struct segment *segment) {
  return (segment->rows + 63) / 64;
}

size_t segment_dead_length(const struct segment *segment) {
  return segment->dead ? dead_words(segment) * sizeof(uint64_t) : 0;
}

/* Gives the segment a bitmap of its own. Without `bits` it is clear. */
static int copy_dead(struct segment *segment, const void *bits) {
  size_t length = dead_words(segment) * sizeof(uint64_t);
  struct dead_rows *dead = calloc(1, sizeof *dead + length);
  if (!dead)
    return SQLITE_NOMEM;
  dead->references = 1;
  if (bits)
    memcpy(dead->bits, bits, length);
  dead_rows_release(segment->dead);
  segment->dead = dead;
  return SQLITE_OK;
}

int segment_set_dead(struct segment *segment, const void *bits, size_t length) {
  size_t words = dead_words(segment);
  if (length != words * sizeof(uint64_t))
    return SQLITE_CORRUPT_VTAB;
  if (copy_dead(segment, bits) != SQLITE_OK)
    return SQLITE_NOMEM;
  segment->dead_count = 0;
  for (size_t i = 0; i < words; i++)
    segment->dead_count += (uint32_t)__builtin_popcountll(segment->dead->bits[i]);
  bool overruns = segment->rows % 64 && segment->dead->bits[words - 1] >> segment->rows % 64;
  return overruns ? SQLITE_CORRUPT_VTAB : SQLITE_OK;
}

int segment_kill(struct segment *segment, uint32_t row) {
  assert(!segment_is_dead(segment, row));
  if ((!segment->dead || segment->dead->references > 1) &&
      copy_dead(segment, segment->dead ? segment->dead->bits : NULL) != SQLITE_OK)
    return SQLITE_NOMEM;
  segment->dead->bits[row / 64] |= (uint64_t)1 << row % 64;
  segment->dead_count++;
  segment->unsaved = true;
  return SQLITE_OK;
}

static bool are_rowids_of(const struct segment *segment, const struct encoded *rowids) {
  const struct packed *numbers = &rowids->numbers;
  if (rowids->kind != CHUNK_INTEGER || rowids->nulls ||
      packed_at(numbers, 0) != segment->first_rowid ||
      packed_at(numbers, segment->rows - 1) != segment->last_rowid)
    return false;
  if (numbers->bits == 0 && numbers->step == 1) /* they could only fall by wrapping */
    return segment->first_rowid <= segment->last_rowid;
  for (uint32_t row = 1; row < segment->rows; row++)
    if (packed_at(numbers, row - 1) >= packed_at(numbers, row))
      return false;
  return true;
}

int segment_open_chunk(const struct segment *segment, int column, const unsigned char *bytes,
                       size_t length, struct encoded *encoded) {
  if (!hash_equal(hash_bytes(bytes, length), segment->columns[column - COLUMN_ROWID].hash))
    return SQLITE_CORRUPT_VTAB;
  int status = encoded_open(bytes, length, segment->rows, encoded);
  if (status != SQLITE_OK || column != COLUMN_ROWID || are_rowids_of(segment, encoded))
    return status;
  encoded_close(encoded);
  return SQLITE_CORRUPT_VTAB;
}

struct hash segment_row_hash(const struct segment *segment) {
  int64_t keys[] = {segment->id, segment->position};
  struct hash hash = hash_extend(segment->directory_hash, keys, sizeof keys);
  return segment->dead ? hash_extend(hash, segment->dead->bits, segment_dead_length(segment))
                       : hash;
}

void segment_drop_views(struct segment *segment) {
  for (int i = 0; segment->holds_views && i <= segment->column_count; i++) {
    cache_release(segment->columns[i].view);
    segment->columns[i].view = NULL;
  }
  held_lookups_release(segment->lookups);
  segment->holds_views = false;
  segment->held_bytes = 0;
}

void segment_release(struct segment *segment) {
  if (!segment || --segment->references > 0)
    return;
  segment_drop_views(segment);
  held_lookups_free(&segment->lookups);
  dead_rows_release(segment->dead);
  free(segment);
}

void dead_rows_release(struct dead_rows *dead) {
  if (dead && --dead->references == 0)
    free(dead);
}

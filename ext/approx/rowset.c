#include "approx/rowset.h"

#include "table/record.h"

#define MAGIC "SvRS"

enum {
  MAGIC_BYTES = 4,
  FORMAT_VERSION = 1,
  CHECKSUM_BYTES = 8
};

enum rows_form {
  ROWS_GAPS,
  ROWS_BITMAP
};

static void put_name(struct buffer *blob, const char *name) {
  struct value value = value_text(name, (uint32_t)strlen(name));
  record_put_value(blob, &value);
}

static uint64_t rowids_between(int64_t low, int64_t high) {
  return (uint64_t)high - (uint64_t)low - 1;
}

static void put_rows(struct buffer *blob, const int64_t *rows, int64_t count) {
  record_put_number(blob, (uint64_t)rows[0], 8);
  size_t form_place = blob->length;
  buffer_append_byte(blob, ROWS_GAPS);
  for (int64_t i = 1; i < count; i++)
    buffer_append_varint(blob, rowids_between(rows[i - 1], rows[i]));
  uint64_t bitmap_bytes = rowids_between(rows[0], rows[count - 1]) / 8 + 1;
  if (blob->failed || bitmap_bytes >= blob->length - form_place - 1)
    return;
  blob->bytes[form_place] = ROWS_BITMAP;
  blob->length = form_place + 1 + bitmap_bytes;
  unsigned char *bitmap = memset(blob->bytes + form_place + 1, 0, bitmap_bytes);
  for (int64_t i = 1; i < count; i++) {
    uint64_t bit = rowids_between(rows[0], rows[i]);
    bitmap[bit / 8] |= 1U << bit % 8;
  }
}

void rowset_encode(const struct rowset *set, struct buffer *blob) {
  buffer_append_text(blob, MAGIC);
  buffer_append_byte(blob, FORMAT_VERSION);
  record_put_number(blob, set->identity.low, 8);
  record_put_number(blob, set->identity.high, 8);
  put_name(blob, set->schema);
  put_name(blob, set->table);
  record_put_number(blob, (uint64_t)set->range_count, 1);
  for (int i = 0; i < set->range_count; i++) {
    put_name(blob, set->ranges[i].column);
    record_put_value(blob, &set->ranges[i].low);
    record_put_value(blob, &set->ranges[i].high);
  }
  record_put_number(blob, (uint64_t)set->row_count, 8);
  if (set->row_count > 0)
    put_rows(blob, set->rows, set->row_count);
  if (!blob->failed)
    record_put_number(blob, hash_short(blob->bytes, blob->length), CHECKSUM_BYTES);
}

static const char *take_name(struct arena *arena, struct record_reader *reader) {
  struct value name = record_take_value(reader);
  reader->failed |= name.type != SQLITE_TEXT || memchr(name.bytes, 0, name.length);
  return reader->failed ? "" : arena_copy(arena, name.bytes, name.length);
}

static uint64_t take_varint(struct record_reader *reader) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint64_t byte = record_take_number(reader, 1);
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80)
      return number;
  }
  reader->failed = true;
  return 0;
}

static int64_t rowid_after(struct record_reader *reader, int64_t rowid, uint64_t skipped) {
  reader->failed |= skipped >= (uint64_t)INT64_MAX - (uint64_t)rowid;
  return (int64_t)((uint64_t)rowid + skipped + 1);
}

static void take_bitmap(struct record_reader *reader, struct rowset *set) {
  int64_t taken = 1;
  for (uint64_t place = 0; taken < set->row_count && !reader->failed; place += 8) {
    uint64_t bits = record_take_number(reader, 1);
    for (; bits && taken < set->row_count; bits &= bits - 1)
      set->rows[taken++] =
          rowid_after(reader, set->rows[0], place + (uint64_t)__builtin_ctzll(bits));
    reader->failed |= bits != 0;
  }
}

/* No row takes less than a bit, which bounds what a forged count can allocate. */
static void take_rows(struct arena *arena, struct record_reader *reader, struct rowset *set) {
  uint64_t count = record_take_number(reader, 8);
  reader->failed |= count / 8 > reader->left;
  if (count == 0 || reader->failed)
    return;
  set->row_count = (int64_t)count;
  set->rows = arena_array(arena, count, sizeof *set->rows);
  set->rows[0] = (int64_t)record_take_number(reader, 8);
  uint64_t form = record_take_number(reader, 1);
  if (form == ROWS_BITMAP) {
    take_bitmap(reader, set);
    return;
  }
  reader->failed |= form != ROWS_GAPS;
  for (uint64_t i = 1; i < count && !reader->failed; i++)
    set->rows[i] = rowid_after(reader, set->rows[i - 1], take_varint(reader));
}

/* What lies between the version and the checksum. */
static struct record_reader open_blob(struct arena *arena, const struct value *blob) {
  if (blob->type != SQLITE_BLOB)
    arena_fail(arena, SQLITE_ERROR,
               "a row set is needed: pass the BLOB from sieve_approx_select or sieve_refine");
  if (blob->length <= MAGIC_BYTES + CHECKSUM_BYTES || memcmp(blob->bytes, MAGIC, MAGIC_BYTES) != 0)
    return (struct record_reader){.failed = true};
  size_t length = blob->length - CHECKSUM_BYTES;
  uint64_t checksum;
  memcpy(&checksum, blob->bytes + length, sizeof checksum);
  if (checksum != hash_short(blob->bytes, length))
    return (struct record_reader){.failed = true};
  if (blob->bytes[MAGIC_BYTES] != FORMAT_VERSION)
    arena_fail(arena, SQLITE_ERROR, "another release of Sieve made this row set: select it again");
  return (struct record_reader){blob->bytes + MAGIC_BYTES + 1, length - MAGIC_BYTES - 1, false};
}

struct rowset *rowset_decode(struct arena *arena, const struct value *blob) {
  struct record_reader reader = open_blob(arena, blob);
  struct rowset *set = ARENA_NEW(arena, struct rowset);
  set->identity.low = record_take_number(&reader, 8);
  set->identity.high = record_take_number(&reader, 8);
  set->schema = take_name(arena, &reader);
  set->table = take_name(arena, &reader);
  set->range_count = (int)record_take_number(&reader, 1);
  reader.failed |= set->range_count > ROWSET_RANGE_LIMIT;
  for (int i = 0; i < set->range_count && !reader.failed; i++) {
    set->ranges[i].column = take_name(arena, &reader);
    set->ranges[i].low = record_take_value(&reader);
    set->ranges[i].high = record_take_value(&reader);
  }
  take_rows(arena, &reader, set);
  if (!record_ended(&reader))
    arena_fail(arena, SQLITE_ERROR,
               "the row set is damaged, or this BLOB never was one: select the rows again");
  return set;
}

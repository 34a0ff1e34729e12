/* Decodes the input as a row set, with its checksum made to match. What decodes must be in order,
 * and must come back the same from its own encoding. */
#include "approx/rowset.h"
#include "fuzz.h"
#include "table/record.h"

struct trial {
  struct arena arena;
  struct buffer input, again;
  bool decoded;
};

static struct rowset *decode(struct trial *trial, const struct buffer *blob) {
  fuzz_require(!blob->failed);
  struct value value = {SQLITE_BLOB, (uint32_t)blob->length, .bytes = blob->bytes};
  return rowset_decode(&trial->arena, &value);
}

static void round_trip(void *context) {
  struct trial *trial = context;
  const struct rowset *set = decode(trial, &trial->input);
  trial->decoded = true;
  rowset_encode(set, &trial->again);
  const struct rowset *copy = decode(trial, &trial->again);
  fuzz_require(copy->row_count == set->row_count && copy->range_count == set->range_count);
  for (int64_t i = 0; i < set->row_count; i++)
    fuzz_require(copy->rows[i] == set->rows[i] && (i == 0 || set->rows[i - 1] < set->rows[i]));
}

static void run(const uint8_t *bytes, size_t length) {
  struct trial trial = {0};
  buffer_append(&trial.input, bytes, length);
  record_put_number(&trial.input, hash_short(bytes, length), sizeof(uint64_t));
  struct error error;
  int status = arena_run(&trial.arena, round_trip, &trial, &error);
  fuzz_require(status == (trial.decoded ? SQLITE_OK : SQLITE_ERROR));
  arena_clear(&trial.arena);
  buffer_free(&trial.input);
  buffer_free(&trial.again);
}

static void seed(void) {
  int64_t rows[] = {INT64_MIN, -3, 1, 2, 3, 5, 8, 13, 21, INT64_MAX};
  const int runs[][2] = {{0, 0}, {0, 10}, {1, 8}, {9, 1}};
  for (int i = 0; i < COUNT_OF(runs); i++) {
    struct rowset set = {.schema = "main",
                         .table = "t",
                         .ranges = {{"a", value_integer(-1), value_real(2.5)},
                                    {"b", value_text("x", 1), value_null()}},
                         .range_count = i % 3,
                         .rows = rows + runs[i][0],
                         .row_count = runs[i][1]};
    struct buffer blob = {0};
    rowset_encode(&set, &blob);
    fuzz_require(!blob.failed);
    fuzz_seed(blob.bytes, blob.length - sizeof(uint64_t));
    buffer_free(&blob);
  }
}

FUZZ_TARGET(rowset, run, seed)

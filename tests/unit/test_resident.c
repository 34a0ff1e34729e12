/* A small write causes a small upload: what is on the device is copied or recoded there. */
#include "base/counters.h"
#include "exec/resident.h"
#include "exec/upload.h"
#include "made_source.h"

#include <stdlib.h>

enum {
  PART_ROWS = 20011
};

/* Frees the packed codes. */
static void *unpacked(unsigned char *packed, const struct layout *layout, size_t rows) {
  void *codes = malloc(rows * (size_t)layout->width);
  for (size_t row = 0, at = 0; row < rows; row++) {
    uint64_t code = 0;
    for (int bit = 0; bit < layout->packed_bits; bit++, at++)
      code |= (uint64_t)(packed[at / 8] >> at % 8 & 1) << bit;
    code_write(codes, layout->width, row, code);
  }
  free(packed);
  return codes;
}

/* Puts every batch on the device, checks it there, and returns the bytes uploaded. */
static int64_t upload_and_check(struct queue *queue, struct made_source *made) {
  const struct layout *layout = made_layout(made, FORM_NATURAL);
  const struct batch *batches;
  int count;
  int64_t before = counter_value(COUNTER_BYTES_UPLOADED);
  expect_ok(batch_divide(&made->source, BATCH_ROWS_LIMIT, &batches, &count, &error));
  for (int i = 0; i < count; i++) {
    struct device_buffer *buffer;
    size_t bytes;
    expect_ok(resident_column(queue, &made->source, &batches[i], layout, &buffer, &error));
    expect_ok(
        upload_size(&(struct upload){queue, &made->source, &batches[i], layout}, &bytes, &error));
    void *codes = malloc(bytes);
    expect_ok(queue_read(queue, buffer, 0, codes, bytes, &error));
    if (layout_packing(layout, queue_traits(queue)->is_gpu))
      codes = unpacked(codes, layout, (size_t)batch_padded_rows(&batches[i]));
    expect_codes(made, &batches[i], layout, codes);
    free(codes);
    device_buffer_release(buffer);
  }
  ck_assert_int_eq(resident_amounts(&made->source, 0, false).device.rows, made->source.rows);
  return counter_value(COUNTER_BYTES_UPLOADED) - before;
}

/* Each column gains a value, as a fresh part and then as a settled one, and loses it again. */
static const struct {
  const char *column, *added;
} writes[] = {
    {"nullif(i % 200, 5)", "7"},
    {"nullif(i % 200, 5)", "-100000"},
    {"nullif(i % 200, 5) - 90", "0.125"},
    {"(nullif(i % 200, 5) - 90) / 100.0", "1 / 3.0"},
    {"nullif(i % 200, 5)", "''"},
    {"'v' || nullif(i % 256, 5)", "'a'"},
    {"'v' || nullif(i, 5)", "'a'"},
    {"i % 1000", "7"},
    {"i % 1000", "1030"},
    {"i * 1001", "-1"},
    {"'v' || (i % 1023)", "'w'"},
};

START_TEST(a_small_write_uploads_little) {
  if (_i)
    setenv("SIEVE_GPU_SHAPE", "1", 1);
  struct queue *queue;
  expect_ok(queue_open((struct interrupt){0}, &queue, &error));
  for (int i = 0; i < COUNT_OF(writes); i++) {
    for (int version = 0; version < 4; version++) {
      struct made_source *made = made_source_create();
      for (int part = 0; part < 2; part++)
        made_source_add(made, PART_ROWS + i, writes[i].column);
      if (version == 1 || version == 2)
        made_source_add(made, 3, writes[i].added)->fresh = version == 1;
      int64_t uploaded = upload_and_check(queue, made);
      ck_assert_msg(version == 0 ? uploaded > PART_ROWS : uploaded < 3000,
                    "version %d of column %d uploaded %d bytes", version, i, (int)uploaded);
      ck_assert_int_eq(upload_and_check(queue, made), 0);
      source_release(made);
    }
  }
  queue_close(queue);
}
END_TEST

START_TEST(a_few_dead_rows_upload_little) {
  if (_i)
    setenv("SIEVE_GPU_SHAPE", "1", 1);
  static const uint64_t dead[1024] = {[0] = 1, [1] = 6, [500] = 1 << 20, [1023] = UINT64_MAX};
  struct made_source *made = made_source_create();
  made_source_add(made, 100, "1");
  made_source_add(made, 65536, "1")->dead = dead;
  struct queue *queue;
  const struct batch *batch;
  int count;
  struct device_buffer *buffer;
  expect_ok(queue_open((struct interrupt){0}, &queue, &error));
  expect_ok(batch_divide(&made->source, INT64_MAX, &batch, &count, &error));
  expect_ok(resident_dead(queue, &made->source, batch, &buffer, &error));
  ck_assert_int_lt(counter_value(COUNTER_BYTES_UPLOADED), 300);
  uint64_t expected[1026], actual[1026];
  batch_fill_dead(&made->source, batch, expected);
  expect_ok(queue_read(queue, buffer, 0, actual, sizeof actual, &error));
  ck_assert_mem_eq(actual, expected, sizeof actual);
  device_buffer_release(buffer);
  queue_close(queue);
  source_release(made);
}
END_TEST

TEST_SUITE(resident) {
  tcase_add_loop_test(tests, a_small_write_uploads_little, 0, 2);
  tcase_add_loop_test(tests, a_few_dead_rows_upload_little, 0, 2);
}

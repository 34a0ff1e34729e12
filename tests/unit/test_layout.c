/* Layouts and batches, on the host. */
#include "column/cache.h"
#include "column/sorted_column.h"
#include "made_source.h"

#include <stdlib.h>

static const struct {
  const char *first, *second; /* a part of each */
  enum layout_kind kind;
  int width;
} columns[] = {
    {"i % 255 + 1", "7", LAYOUT_INTEGER, 1},
    {"i % 255 - 1000003", "NULL", LAYOUT_INTEGER, 1},
    {"i % 256", "7", LAYOUT_INTEGER, 2},
    {"nullif(i % 9, 3) * 100000", "-i", LAYOUT_INTEGER, 4},
    {"9223372036854775807 - i % 9", "9223372036854775807", LAYOUT_INTEGER, 1},
    {"-9223372036854775808 + i % 9", "NULL", LAYOUT_INTEGER, 1},
    {"-9223372036854775808 + i", "9223372036854775806 - i", LAYOUT_INTEGER, 8},
    {"-9223372036854775808", "9223372036854775807", LAYOUT_DICTIONARY, 1},
    {"NULL", "NULL", LAYOUT_INTEGER, 1},
    {"i / 100.0", "i % 7 / 10.0", LAYOUT_DECIMAL, 2},
    {"iif(i % 2, i / 2.0, i / 2)", "nullif(i % 5, 0)", LAYOUT_DECIMAL, 2},
    {"0.001", "1e15", LAYOUT_DOUBLE, 8},
    {"nullif(i % 7, 1) / -3.0", "iif(i % 2, 9e999, -9e999)", LAYOUT_DOUBLE, 8},
    {"i + 1 / 3.0", "i", LAYOUT_DOUBLE, 8},
    {"5", "5.0", LAYOUT_DICTIONARY, 1},
    {"iif(i % 100, i % 200, '')", "nullif(i % 50, 7)", LAYOUT_DICTIONARY, 1},
    {"iif(i % 2, x'00', char(0))", "i * 1000003 / 7.0", LAYOUT_DICTIONARY, 2},
    {"'v' || nullif(i % 255, 4)", "''", LAYOUT_DICTIONARY, 1},
    {"'v' || i", "iif(i % 3, 'w' || i, iif(i % 2, '', NULL))", LAYOUT_TEXT, 8},
};

static int fill(struct made_source *made, const struct batch *batch, const struct layout *layout,
                void **codes) {
  size_t bytes;
  struct error failure;
  expect_ok(batch_size(&made->source, batch, layout, &bytes, &error));
  *codes = malloc(bytes);
  return batch_fill(&made->source, batch, layout, *codes, &failure);
}

static const struct batch *whole_batch(struct made_source *made) {
  const struct batch *batch;
  int count;
  expect_ok(batch_divide(&made->source, INT64_MAX, &batch, &count, &error));
  ck_assert_int_eq(count, 1);
  return batch;
}

static void expect_round_trip(struct made_source *made, const struct layout *layout, int64_t most) {
  const struct batch *batches;
  int count;
  int64_t rows = 0;
  expect_ok(batch_divide(&made->source, most, &batches, &count, &error));
  for (int i = 0; i < count; i++) {
    void *codes;
    ck_assert(batches[i].first_row == rows && batches[i].rows <= most);
    ck_assert_int_eq(fill(made, &batches[i], layout, &codes), SQLITE_OK);
    expect_codes(made, &batches[i], layout, codes);
    free(codes);
    rows += batches[i].rows;
  }
  ck_assert_int_eq(rows, made->source.rows);
}

START_TEST(values_survive_in_the_narrowest_layout) {
  struct made_source *made = made_source_create();
  made_source_add(made, 4500, columns[_i].first);
  made_source_add(made, 700, columns[_i].second);
  const struct layout *natural = made_layout(made, FORM_NATURAL);
  ck_assert_int_eq(natural->kind, columns[_i].kind);
  ck_assert_int_eq(natural->width, columns[_i].width);
  expect_round_trip(made, natural, INT64_MAX);
  expect_round_trip(made, natural, 999);
  const struct layout *dictionary = made_layout(made, FORM_DICTIONARY);
  expect_round_trip(made, dictionary, 4500);
  for (uint64_t code = 1; code <= dictionary->high; code++)
    if (value_compare_exactly(&dictionary->values[code - 1], &dictionary->values[code]) >= 0)
      ck_abort_msg("the dictionary is out of order");
  source_release(made);
}
END_TEST

START_TEST(a_large_dictionary_is_sorted_and_limited) {
  struct made_source *made = made_source_create();
  made_source_add(made, 40000, "'k' || (i * 7919 % 100003)");
  made_source_add(made, 30000, "i * 7919 % 100003");
  const struct layout *layout;
  struct error error;
  ck_assert_int_eq(layout_open(&made->source, 0, FORM_NATURAL, 69999, &layout, &error),
                   SIEVE_DECLINED);
  layout = made_layout(made, FORM_NATURAL);
  ck_assert_int_eq(layout->high, 70000);
  for (uint64_t code = 1; code <= layout->high; code++)
    if (value_compare(&layout->values[code - 1], &layout->values[code]) >= 0)
      ck_abort_msg("the dictionary is out of order");
  expect_round_trip(made, layout, INT64_MAX);
  source_release(made);
}
END_TEST

START_TEST(text_that_nearly_ascends_is_sorted_without_repeats) {
  struct made_source *made = made_source_create();
  made_source_add(made, 30000, "iif(i % 99, printf('a%06d', i + (i % 30 = 0) * 4), NULL)");
  made_source_add(made, 30000, "printf('a%06d', 29000 + i - (i % 50 = 0))");
  made_source_add(made, 30000, "printf('b%06d', i * 7919 % 100003)");
  made_source_add(made, 300, "iif(i % 2, printf('a%06d', i * 150), iif(i % 3, '', i))");
  ck_assert(column_ascends(&made->source, 0));
  const struct layout *layout = made_layout(made, FORM_DICTIONARY);
  for (uint64_t code = 1; code <= layout->high; code++)
    if (value_compare(&layout->values[code - 1], &layout->values[code]) >= 0)
      ck_abort_msg("the dictionary is out of order");
  expect_round_trip(made, layout, INT64_MAX);
  source_release(made);
}
END_TEST

static void expect_form(enum form kind, const char *expression, const char *expected) {
  struct made_source *made = made_source_create();
  made_source_add(made, 3, expression);
  const struct layout *layout = made_layout(made, kind);
  struct value text = value_text(expected, (uint32_t)strlen(expected));
  ck_assert_msg(layout->high == 1 && value_compare(&layout->values[1], &text) == 0, "%s", expected);
  void *codes;
  ck_assert_int_eq(fill(made, whole_batch(made), layout, &codes), SQLITE_OK);
  ck_assert_int_eq(code_read(codes, 1, 2), 1);
  free(codes);
  source_release(made);
}

START_TEST(forms_shorten_text) {
  expect_form(FORM_HOUR, "'2024-02-29 23:5' || i", "2024-02-29 23:00");
  expect_form(FORM_HOUR, "'2024-02-29T07:59:59.99' || i || 'Z'", "2024-02-29T07:00");
  expect_form(FORM_HOUR, "'2024-02-29 07:59:59.9999'", "2024-02-29 07:59:59.9999");
  expect_form(FORM_HOUR, "'2024-02-29 24:30'", "2024-02-29 24:30");
  expect_form(FORM_HOUR, "'2024-02-29 07:30+01:00'", "2024-02-29 07:30+01:00");
}
END_TEST

START_TEST(a_dictionary_reads_only_new_parts) {
  for (int version = 0; version < 4; version++) {
    struct made_source *made = made_source_create();
    for (int part = 0; part < 5; part++)
      made_source_add(made, 100, "'v' || (i / 10)");
    made_source_add(made, 1, version == 0 ? "'v1'" : "'new'")->fresh = true;
    if (version == 3)
      cache_limit(0);
    ck_assert_int_eq(made_layout(made, FORM_NATURAL)->high, version == 0 ? 50 : 51);
    ck_assert_int_eq(made->fetches, ((int[]){6, 1, 0, 6})[version]);
    source_release(made);
  }
}
END_TEST

static const char *const forged_columns[] = {"nullif(i, 600)", "nullif(i, 600) / 4.0",
                                             "nullif(i, 600) / 3.0",
                                             "char(nullif(i, 600) / 9 + 48)"};

START_TEST(false_summaries_are_caught) {
  struct made_source *made = made_source_create();
  made_source_add(made, 1100, forged_columns[_i / 3]);
  struct chunk_summary *summary = &made->summaries[0];
  if (_i % 3 == 0)
    summary->high = summary->low;
  else if (_i % 3 == 1)
    summary->low = summary->high;
  else
    summary->types = _i / 3 == 3 ? 1 << SQLITE_INTEGER : summary->types & ~(1U << SQLITE_NULL);
  const struct layout *layout;
  struct error error;
  void *codes = NULL;
  int status = layout_open(&made->source, 0, FORM_NATURAL, INT64_MAX, &layout, &error);
  ck_assert_int_eq(status ? status : fill(made, whole_batch(made), layout, &codes),
                   SQLITE_CORRUPT_VTAB);
  free(codes);
  source_release(made);
}
END_TEST

START_TEST(a_false_length_of_text_is_caught) {
  struct made_source *made = made_source_create();
  made_source_add(made, 5000, "'v' || i");
  made->summaries[0].byte_count += _i ? 1 : -1000;
  void *codes;
  ck_assert_int_eq(fill(made, whole_batch(made), made_layout(made, FORM_NATURAL), &codes),
                   SQLITE_CORRUPT_VTAB);
  free(codes);
  source_release(made);
}
END_TEST

START_TEST(missing_bounds_are_found) {
  struct made_source *made = made_source_create();
  made_source_add(made, 200, "i + 1000");
  made->summaries[0].low = made->summaries[0].high = value_null();
  const struct layout *layout = made_layout(made, FORM_NATURAL);
  ck_assert_int_eq(layout->width, 1);
  expect_round_trip(made, layout, INT64_MAX);
  source_release(made);
}
END_TEST

START_TEST(narrowing_drops_exactly_the_outer_parts) {
  struct made_source *made = made_source_create();
  for (int part = 0; part < 21; part++)
    made_source_add(made, 10, part == 13 ? "nullif(i, 135) + 1" : "i + 1");
  const struct layout *layout = made_layout(made, FORM_NATURAL);
  ck_assert_int_eq(layout->base, 0);
  const struct batch *batch = whole_batch(made);
  struct error failure;
  for (int64_t low = 0; low < 220; low += 3) {
    for (int64_t high = low; high < 220; high += 7) {
      int64_t begin = 0, end = 210, first = low ? (low - 1) / 10 * 10 : high ? 0 : 130;
      int64_t last = high > 210 ? 210 : (high + 9) / 10 * 10;
      last = low == 0 && last < 140 ? 140 : last;
      if (batch_narrow(&made->source, batch, layout, low, high, &begin, &end, &failure) ||
          (low > 210 ? begin != end : begin != first || end != last))
        ck_abort_msg("[%d, %d] gave [%d, %d)", (int)low, (int)high, (int)begin, (int)end);
    }
  }
  source_release(made);
}
END_TEST

static const struct {
  const char *first, *second;
  uint64_t dead; /* in the first part */
  enum uniqueness expected;
} keys[] = {
    {"i + 5", "i + 5", 2, UNIQUENESS_SEQUENCE},
    {"i * 2", "i * 2", 0, UNIQUENESS_ASCENDING},
    {"i * 2", "i * 2 - 101", 0, UNIQUENESS_UNIQUE},
    {"i * 1000000007", "NULL", 0, UNIQUENESS_UNIQUE},
    {"i * 1000000007", "iif(i = 99, 0, -i)", 0, UNIQUENESS_NONE},
    {"i", "iif(i = 99, 1, i)", 0, UNIQUENESS_NONE},
    {"i", "iif(i = 99, 1, i)", 2, UNIQUENESS_UNIQUE},
    {"'k' || i", "'k' || (i * 3)", 0, UNIQUENESS_UNIQUE},
};

START_TEST(uniqueness_counts_live_rows) {
  struct made_source *made = made_source_create();
  made_source_add(made, 50, keys[_i].first)->dead = keys[_i].dead ? &keys[_i].dead : NULL;
  made_source_add(made, 50, keys[_i].second);
  enum uniqueness uniqueness;
  expect_ok(layout_uniqueness(&made->source, made_layout(made, FORM_NATURAL), &uniqueness, &error));
  ck_assert_int_eq(uniqueness, keys[_i].expected);
  source_release(made);
}
END_TEST

START_TEST(dead_bits_follow_their_rows) {
  static const uint64_t dead[] = {1, (uint64_t)1 << 35};
  struct made_source *made = made_source_create();
  made_source_add(made, 30, "i");
  made_source_add(made, 100, "i")->dead = dead;
  uint64_t bits[3];
  batch_fill_dead(&made->source, whole_batch(made), bits);
  ck_assert(bits[0] == 1 << 30 && bits[1] == 0 && bits[2] == 2);
  const struct batch *batches;
  int count;
  expect_ok(batch_divide(&made->source, 60, &batches, &count, &error));
  ck_assert(count == 3 && !batches[0].has_dead);
  batch_fill_dead(&made->source, &batches[2], bits);
  ck_assert(bits[0] == (uint64_t)1 << 39);
  for (int64_t row = 0; row < 130; row += 43) {
    struct value value;
    expect_ok(source_value(&made->source, row, 0, &value, &error));
    ck_assert_int_eq(value.integer, row);
  }
  source_release(made);
}
END_TEST

START_TEST(an_empty_source_has_a_layout) {
  struct made_source *made = made_source_create();
  for (enum form kind = FORM_NATURAL; kind <= FORM_HOUR; kind++) {
    const struct layout *layout = made_layout(made, kind);
    ck_assert(layout->high < layout->low);
    expect_round_trip(made, layout, INT64_MAX);
  }
  source_release(made);
}
END_TEST

TEST_SUITE(layout) {
  tcase_add_loop_test(tests, values_survive_in_the_narrowest_layout, 0, COUNT_OF(columns));
  tcase_add_test(tests, a_large_dictionary_is_sorted_and_limited);
  tcase_add_test(tests, text_that_nearly_ascends_is_sorted_without_repeats);
  tcase_add_test(tests, forms_shorten_text);
  tcase_add_test(tests, a_dictionary_reads_only_new_parts);
  tcase_add_loop_test(tests, false_summaries_are_caught, 0, 3 * COUNT_OF(forged_columns));
  tcase_add_loop_test(tests, a_false_length_of_text_is_caught, 0, 2);
  tcase_add_test(tests, missing_bounds_are_found);
  tcase_add_test(tests, narrowing_drops_exactly_the_outer_parts);
  tcase_add_loop_test(tests, uniqueness_counts_live_rows, 0, COUNT_OF(keys));
  tcase_add_test(tests, dead_bits_follow_their_rows);
  tcase_add_test(tests, an_empty_source_has_a_layout);
}

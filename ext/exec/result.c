#include "exec/result.h"

#include "base/sort.h"
#include "stats/binning.h"

#include <stdlib.h>
#include <string.h>

enum {
  HEADER_WORDS = sizeof(struct header) / sizeof(uint64_t),
  FIRST_READ_BYTES = 32 << 10, /* costs no more than reading the header alone */
  MOST_SORTED_BYTES = 1 << 30,
  LEAST_PICKED_ROWS = 16,
  MOST_PICKED_ROWS = 1 << 15
};

static size_t row_words(const struct result *result) {
  return (size_t)run_last_stage(result->run)->pipeline->word_count;
}

static void free_rows(void *context) {
  struct result *result = context;
  free(result->words);
  for (int i = 0; i < result->run->plan->output_count; i++) {
    free(result->columns[i].values);
    picked_bytes_free(&result->columns[i].bytes);
    buffer_free(&result->columns[i].json);
  }
}

/* Makes room for so many more rows, and returns where they go. */
static uint64_t *reserve(struct result *result, int64_t rows) {
  size_t used = HEADER_WORDS + (size_t)result->rows * row_words(result);
  size_t needed = used + (size_t)rows * row_words(result);
  if (needed > result->word_capacity) {
    uint64_t *words = realloc(result->words, needed * sizeof *words);
    if (!words)
      arena_check(result->run->arena, error_no_memory(result->run->arena->error));
    result->words = words;
    result->word_capacity = needed;
  }
  return result->words + used;
}

static int64_t lesser(int64_t a, int64_t b) {
  return a < b ? a : b;
}

/* Appends the window's rows, of which the first `read` are at hand already. */
static void read_window(struct result *result, int64_t read) {
  struct run *run = result->run;
  size_t row_bytes = row_words(result) * sizeof(uint64_t);
  int64_t rows = lesser(result->span_rows - result->span_fetched, run->window_rows);
  uint64_t *place = reserve(result, rows);
  if (rows > read && row_bytes > 0)
    scratch_read(run, run->header_offset + sizeof(struct header) + (size_t)read * row_bytes,
                 place + (size_t)read * row_words(result), (size_t)(rows - read) * row_bytes);
  result->rows += rows;
  result->span_fetched += rows;
  run->result_rows += rows;
}

static void next_window(struct result *result) {
  launch_rows(result->run, run_last_stage(result->run), &result->span,
              scratch_window(result->run, result->span_fetched));
  read_window(result, 0);
}

/* Appends the first window of a span. False if a group table was full, and has grown for another
 * try. One read brings the header and the first rows, so the header lands on the rows before. */
static bool first_window(struct result *result) {
  struct run *run = result->run;
  size_t row_bytes = row_words(result) * sizeof(uint64_t);
  int64_t guess = lesser(run->window_rows, (int64_t)(FIRST_READ_BYTES / (row_bytes + 1)));
  struct header *place = (struct header *)reserve(result, guess) - 1;
  struct header covered = result->rows > 0 ? *place : (struct header){0};
  launch_rows(run, run_last_stage(run), &result->span, scratch_window(run, 0));
  scratch_read(run, run->header_offset, place, sizeof *place + (size_t)guess * row_bytes);
  struct header header = *place;
  *place = covered;
  if (run_grow(run, &header))
    return false;
  result->span_rows = (int64_t)header.rows;
  result->span_fetched = 0;
  read_window(result, guess);
  return true;
}

static bool fetch(struct result *result) {
  result->rows = result->next_row = result->first_picked = result->end_picked = 0;
  if (result->span_fetched < result->span_rows)
    next_window(result);
  while (result->rows == 0 && span_next(result->run, run_last_stage(result->run), &result->span))
    if (!first_window(result))
      return false;
  return true;
}

/* SQLite would give the rows one by one, so it is the better place for very many. */
static void fetch_rest_of_span(struct result *result) {
  struct run *run = result->run;
  int64_t rest = result->span_rows - result->span_fetched;
  if (run->connection->offload == OFFLOAD_AUTO && run_last_stage(run)->pipeline->input &&
      !run->plan->spans_in_order &&
      (size_t)(result->rows + rest) * row_words(result) * sizeof(uint64_t) > MOST_SORTED_BYTES)
    arena_fail(run->arena, SIEVE_DECLINED, "it has too many rows to put in order");
  reserve(result, rest);
  while (result->span_fetched < result->span_rows)
    next_window(result);
}

/* Of the rows at hand, keeps those that are wanted and those that tie with the last of them. */
static void drop_spare_rows(struct result *result) {
  const struct top_rows *top = &result->run->plan->top;
  size_t width = row_words(result), count = (size_t)result->rows, wanted = (size_t)top->wanted;
  if (!wanted || top->rank_word < 0 || count <= wanted)
    return;
  uint64_t *rows = result->words + HEADER_WORDS, *ranks = malloc(count * sizeof *ranks);
  for (size_t row = 0; ranks && row < count; row++)
    ranks[row] = rows[row * width + (size_t)top->rank_word];
  bool is_sorted = ranks && sort_word_rows((struct word_rows){ranks, count, 1, 1}, wanted);
  uint64_t last = is_sorted ? ranks[wanted - 1] : 0;
  free(ranks);
  if (!is_sorted)
    arena_check(result->run->arena, error_no_memory(result->run->arena->error));
  result->rows = 0;
  for (const uint64_t *row = rows; row < rows + count * width; row += width)
    if (row[top->rank_word] <= last || row[top->rank_word] == RANK_ANY)
      memmove(rows + (size_t)result->rows++ * width, row, width * sizeof *row);
}

/* Fetches all the rows that must be seen before the first goes out, and sorts them. */
static void gather(struct result *result) {
  struct run *run = result->run;
  const struct plan *plan = run->plan;
  bool needs_all = plan->rows_may_doubt || result->are_few;
  if (result->rows > 0 && (plan->sort_words > 0 || plan->ambiguous_word >= 0 || needs_all))
    do
      fetch_rest_of_span(result);
    while ((!plan->spans_in_order || needs_all) &&
           span_next(run, run_last_stage(run), &result->span) && first_window(result));
  drop_spare_rows(result);
  if (result->rows == 0)
    return;
  uint64_t *rows = result->words + HEADER_WORDS;
  for (int64_t row = 0; row < result->rows && plan->ambiguous_word >= 0; row++)
    if (rows[(size_t)row * row_words(result) + (size_t)plan->ambiguous_word])
      run_decline_ambiguous(run);
  if (plan->sort_words > 0 &&
      !sort_word_rows((struct word_rows){rows, (size_t)result->rows, row_words(result),
                                         (size_t)plan->sort_words},
                      SIZE_MAX))
    arena_check(run->arena, error_no_memory(run->arena->error));
}

void result_fetch(struct result *result) {
  fetch(result);
  gather(result);
}

void result_start(struct result *result) {
  struct run *run = result->run;
  result->columns =
      arena_array(run->arena, (size_t)run->plan->output_count, sizeof *result->columns);
  arena_defer(run->arena, free_rows, result);
  result->values = arena_array(run->arena, (size_t)run->plan->output_count, sizeof(struct value));
  do {
    result->span = (struct span){0};
    run_tables(run);
    result->are_few = run->histogram && top_select(run);
  } while (!fetch(result));
  gather(result);
}

static int decode(const struct output *output, const uint64_t *words, struct value *value,
                  struct error *error) {
  uint64_t word = words[output->word];
  if (output->blob_words) {
    *value = value_text(&words[output->word], (uint32_t)(output->blob_words * sizeof word));
    value->type = SQLITE_BLOB;
  } else if (output->layout) {
    *value = layout_value(output->layout, word);
  } else {
    /* The word holds a real's bits too. */
    *value = value_integer((int64_t)word);
    value->type = output->type_word < 0 ? output->type : (int)words[output->type_word];
    if (value->type == TYPE_OVERFLOW)
      return error_set(error, SQLITE_ERROR, "integer overflow");
  }
  return SQLITE_OK;
}

static int decode_histogram(const struct output *output, const uint64_t *words, struct buffer *json,
                            struct value *value, struct error *error) {
  json->length = 0;
  binning_write(output->binning, words + output->word, json);
  *value = value_text(json->bytes, (uint32_t)json->length);
  return json->failed ? error_no_memory(error) : SQLITE_OK;
}

static const uint64_t *words_of(const struct result *result, int64_t row) {
  assert(row < result->rows);
  return result->words + HEADER_WORDS + (size_t)row * row_words(result);
}

/* Ever more rows at a time, since the reader may stop early. */
static int pick_next_rows(struct result *result, struct error *error) {
  const struct plan *plan = result->run->plan;
  int64_t first = result->first_picked = result->next_row;
  int64_t count = lesser(lesser(first + LEAST_PICKED_ROWS, MOST_PICKED_ROWS), result->rows - first);
  for (int i = 0; i < plan->output_count; i++) {
    const struct output *output = &plan->outputs[i];
    struct result_column *column = &result->columns[i];
    if (!output->source)
      continue;
    free(column->values);
    if (!(column->values = malloc((size_t)count * sizeof *column->values)))
      return error_no_memory(error);
    struct chosen_rows rows = {words_of(result, first) + output->word, row_words(result),
                               (uint32_t)count};
    int status =
        source_pick(output->source, output->column, rows, column->values, &column->bytes, error);
    if (status != SQLITE_OK)
      return status;
  }
  result->end_picked = first + count;
  return SQLITE_OK;
}

int result_decode(struct result *result, struct error *error) {
  const struct plan *plan = result->run->plan;
  int status = result->next_row < result->end_picked ? SQLITE_OK : pick_next_rows(result, error);
  int64_t row = result->next_row++;
  const uint64_t *words = words_of(result, row);
  for (int i = 0; i < plan->output_count && status == SQLITE_OK; i++) {
    const struct output *output = &plan->outputs[i];
    struct result_column *column = &result->columns[i];
    if (output->source)
      result->values[i] = column->values[row - result->first_picked];
    else if (output->binning)
      status = decode_histogram(output, words, &column->json, &result->values[i], error);
    else
      status = decode(output, words, &result->values[i], error);
  }
  return status;
}

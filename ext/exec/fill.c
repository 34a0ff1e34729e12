/* Each word of the rows is collected in a narrow array of its own, a window at a time. Codes then
 * serve as they are, and so does a stored column's dictionary. */
#include "exec/fill.h"

#include "column/pick.h"
#include "device/builtin.h"
#include "sheet/order.h"

#include <math.h>

enum {
  LEAST_GPU_ROWS = 1 << 14, /* fewer are not worth the waits between a GPU's steps */
  FEW_ROWS = 1 << 12,
  MOST_WINDOW_BYTES = 1 << 30,
  MOST_HOST_WINDOW_BYTES = 64 << 20
};

struct filling {
  struct run *run;
  struct stage *stage;
  struct store *store;
  struct sheet *sheet; /* with a field for each of `words` */
  int64_t capacity;
  int *words, word_count;
  struct device_buffer *spacious; /* a window that is larger than the scratch buffer's */
  int64_t spacious_rows;
};

static int row_words(const struct filling *filling) {
  return filling->stage->pipeline->word_count;
}

static int64_t lesser(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static void collect_word(struct filling *filling, int word, int width) {
  struct arena *arena = filling->run->arena;
  ARENA_PUSH(arena, filling->words, filling->word_count, word);
  sheet_add_field(filling->sheet, (struct field){.layout = {LAYOUT_INTEGER, .width = width}});
}

/* The outputs, their types, the words to sort by, and last the one that tells of ambiguity. */
static void list_words(struct filling *filling) {
  const struct plan *plan = filling->run->plan;
  for (const struct output *output = plan->outputs; output < plan->outputs + plan->output_count;
       output++) {
    if (output->binning || output->blob_words)
      arena_fail(filling->run->arena, SIEVE_DECLINED, "a later step cannot take such a value");
    bool is_narrow = output->layout && output->layout->kind != LAYOUT_DOUBLE;
    collect_word(filling, output->word,
                 is_narrow ? width_for(output->layout->high) : (int)sizeof(uint64_t));
  }
  for (int i = 0; i < plan->output_count; i++)
    if (plan->outputs[i].type_word >= 0 && !plan->outputs[i].layout && !plan->outputs[i].source)
      collect_word(filling, plan->outputs[i].type_word, 1);
  for (int word = 0; word < plan->sort_words; word++)
    collect_word(filling, word, sizeof(uint64_t));
  if (plan->ambiguous_word >= 0)
    collect_word(filling, plan->ambiguous_word, sizeof(uint64_t));
}

/* From the share of the scan that gave so many. */
static int64_t expected_rows(const struct filling *filling, const struct span *span, int64_t rows) {
  const struct pipeline *pipeline = filling->stage->pipeline;
  if (!span || (span->end == span->batch_end && span->next_batch >= span->batch_count))
    return rows;
  double all = pipeline->cells ? (double)span->batch_end : pipeline->rows;
  double guess = 1.1 * (double)rows * all / fmax((double)filling->stage->rows, 1);
  return (int64_t)fmax(
      fmin(fmax(guess, 1.5 * (double)filling->capacity), fmin(pipeline->most_rows, INT32_MAX)),
      (double)rows);
}

/* `span` gives the rows, and others may follow; or it is NULL. */
static void make_room(struct filling *filling, const struct span *span, int64_t more) {
  struct sheet *sheet = filling->sheet;
  const struct run *run = filling->run;
  sheet_check_rows(filling->store, sheet->rows + more);
  if (sheet->rows + more <= filling->capacity)
    return;
  filling->capacity = expected_rows(filling, span, sheet->rows + more);
  bool insists = run->way.compile == COMPILE_MIDWAY;
  if (sheet->rows == 0 && run->device->is_gpu && (insists || filling->capacity >= LEAST_GPU_ROWS))
    sheet_move(sheet, store_gpu(filling->store, run->way.compile != COMPILE_AUTO));
  for (struct field *field = sheet->fields; field < sheet->fields + sheet->field_count; field++) {
    struct words old = field_words(field);
    field->words = site_array(sheet->site, filling->capacity, (size_t)old.width);
    words_move(sheet->site, old, field_words(field), sheet->rows, 0);
    site_free(sheet->site, old.array);
  }
}

static void take_window(struct filling *filling, struct row_window window, int64_t rows) {
  struct run *run = filling->run;
  struct sheet *sheet = filling->sheet;
  struct words from = {window.buffer, sizeof(uint64_t), (int64_t)(window.offset / sizeof(uint64_t)),
                       row_words(filling)};
  struct device_buffer *copy = NULL;
  if (!run->device->builtin && !site_is_gpu(sheet->site) && from.stride > 0) {
    size_t bytes = (size_t)(rows * from.stride) * sizeof(uint64_t);
    from.array = copy = site_array(sheet->site, rows * from.stride, sizeof(uint64_t));
    from.first = 0;
    arena_check(run->arena, queue_read(run->queue, window.buffer, window.offset,
                                       device_buffer_address(copy), bytes, run->arena->error));
  }
  arena_check(run->arena, queue_finish(run->queue, run->arena->error));
  for (int i = 0; i < filling->word_count; i++) {
    struct words word = from, to = field_words(&sheet->fields[i]);
    word.first += filling->words[i];
    to.first = sheet->rows;
    words_move(sheet->site, word, to, rows, 0);
  }
  arena_check(run->arena, queue_finish(sheet->site->queue, run->arena->error));
  site_free(sheet->site, copy);
  sheet->rows += rows;
  run->result_rows += rows;
}

/* Only the work-items whose rows fall in a window have work, so a large one is quicker. */
static struct row_window window_for(struct filling *filling, int64_t start, int64_t rows) {
  struct run *run = filling->run;
  int64_t row_bytes = (row_words(filling) + (row_words(filling) == 0)) * (int64_t)sizeof(uint64_t);
  int64_t most = lesser((int64_t)run->device->memory_limit / 16 >> run->retries,
                        run->device->is_gpu ? MOST_WINDOW_BYTES : MOST_HOST_WINDOW_BYTES);
  if (!filling->spacious && lesser(rows, most / row_bytes) > run->window_rows) {
    filling->spacious_rows = lesser(rows, most / row_bytes);
    arena_check(run->arena,
                device_buffer_create(run->queue, (size_t)(filling->spacious_rows * row_bytes),
                                     &filling->spacious, run->arena->error));
  }
  return filling->spacious
             ? (struct row_window){filling->spacious, 0, start, filling->spacious_rows}
             : scratch_window(run, start);
}

/* False if a group table was full, and has grown for another try. */
static bool take_span(struct filling *filling, struct span *span, int64_t wanted) {
  struct run *run = filling->run;
  struct row_window window = window_for(filling, 0, 0);
  struct header header;
  launch_rows(run, filling->stage, span, window);
  scratch_read(run, run->header_offset, &header, sizeof header);
  if (run_grow(run, &header))
    return false;
  int64_t rows = (int64_t)header.rows;
  rows = run->plan->sort_words > 0 ? rows : lesser(rows, wanted);
  make_room(filling, span, rows);
  for (int64_t taken = 0; taken < rows; taken += window.rows) {
    if (taken > 0)
      launch_rows(run, filling->stage, span, window = window_for(filling, taken, rows - taken));
    take_window(filling, window, lesser(rows - taken, window.rows));
  }
  return true;
}

/* The stored column whose codes a word is, row for row; or NULL. */
static const struct array *copied_column(const struct filling *filling, int number) {
  const struct pipeline *pipeline = filling->stage->pipeline;
  const struct node *word = pipeline->words[filling->words[number]];
  bool copies = pipeline->input && pipeline->steps.count == 0 && word->op == OP_LOAD &&
                word->operands[0] == pipeline->steps.row && word->array->kind == ARRAY_COLUMN;
  return copies && word->array->residence == ON_DEVICE ? word->array : NULL;
}

/* Rows that are only listed need no pipeline. False unless they are, on the sheet's own device. */
static bool copy_span(struct filling *filling, struct span *span, int64_t wanted) {
  struct run *run = filling->run;
  struct sheet *sheet = filling->sheet;
  for (int i = 0; i < filling->word_count; i++)
    if (!copied_column(filling, i))
      return false;
  if (filling->word_count == 0)
    return false;
  int64_t end = span->begin + lesser(span->batch_end - span->begin, wanted);
  int64_t rows = end - span->begin;
  make_room(filling, NULL,
            lesser(filling->stage->pipeline->input->source->rows - sheet->rows, wanted));
  if (!run->device->builtin && !site_is_gpu(sheet->site))
    return false;
  for (int i = 0; i < filling->word_count; i++) {
    const struct array *column = copied_column(filling, i);
    struct words to = field_words(&sheet->fields[i]);
    to.first = sheet->rows;
    run->held[run->held_count] = column_buffer(run, filling->stage, column, span->batch, span);
    struct words from = {run->held[run->held_count++], column->width, span->begin, 1};
    arena_check(run->arena, queue_finish(run->queue, run->arena->error));
    words_unpack(sheet->site, from, column->packed_bits, to, rows);
    arena_check(run->arena, queue_finish(sheet->site->queue, run->arena->error));
    launch_release_held(run);
    filling->stage->bytes += rows * array_item_bits(column) / 8;
  }
  span->end = end;
  filling->stage->rows += rows;
  run->result_rows += rows;
  sheet->rows += rows;
  return true;
}

static bool take_spans(struct filling *filling, int64_t wanted) {
  struct run *run = filling->run;
  const struct plan *plan = run->plan;
  struct sheet *sheet = filling->sheet;
  if (wanted < 0 || (!plan->spans_in_order && (plan->sort_words > 0 || plan->ambiguous_word >= 0)))
    wanted = INT64_MAX;
  run_tables(run);
  if (run->histogram)
    top_select(run);
  for (struct span span = {0}; sheet->rows < wanted && span_next(run, filling->stage, &span);)
    if (!copy_span(filling, &span, wanted - sheet->rows) &&
        !take_span(filling, &span, wanted - sheet->rows))
      return false;
  return true;
}

static void check_and_sort(const struct filling *filling) {
  const struct plan *plan = filling->run->plan;
  struct sheet *sheet = filling->sheet;
  if (plan->ambiguous_word >= 0) {
    struct field *ambiguity = &sheet->fields[sheet->field_count - 1];
    field_tighten(sheet->site, ambiguity, sheet->rows);
    if (ambiguity->layout.high > 0)
      run_decline_ambiguous(filling->run);
    sheet_keep_fields(sheet, sheet->field_count - 1);
  }
  if (plan->sort_words == 0)
    return;
  int first = sheet->field_count - plan->sort_words;
  struct sort_terms terms = {
      arena_array(filling->run->arena, plan->sort_words, sizeof *terms.items), plan->sort_words};
  for (int i = 0; i < terms.count; i++)
    terms.items[i] = (struct sort_term){.column = first + i, .nulls_first = true};
  struct order order = order_create(sheet, terms, ALL_ROWS);
  sheet_keep_fields(sheet, first);
  order_apply(sheet, &order);
  order_free(order);
}

/* The dictionaries that the planner makes end with the plan, so their values are copied. */
static void finish_codes(struct sheet *sheet, struct field *field, const struct layout *layout) {
  field->layout = (struct layout){layout->kind,
                                  .width = field->layout.width,
                                  .nullable = true,
                                  .whole_is_integer = layout->whole_is_integer,
                                  .low = layout->low,
                                  .high = layout->high,
                                  .base = layout->base,
                                  .scale = layout->scale,
                                  .least_magnitude = layout->least_magnitude,
                                  .values = layout->values,
                                  .types = layout->types | 1U << SQLITE_NULL};
  if (layout->kind != LAYOUT_DICTIONARY)
    return;
  struct dictionary *dictionary = layout->dictionary;
  if (dictionary && dictionary->values == layout->values && dictionary->count == layout->high + 1)
    arena_defer(&sheet->store->arena, cache_release,
                field->layout.dictionary = cache_retain(dictionary));
  else
    field_drop_unused(sheet->site, field, sheet->rows, true);
}

/* Of the columns that are read by row. */
static double picked_bytes_a_row(struct arena *arena, const struct plan *plan) {
  double bytes = 0;
  for (const struct output *output = plan->outputs; output < plan->outputs + plan->output_count;
       output++)
    for (int part = 0; output->source && part < output->source->part_count; part++) {
      struct source *source = output->source;
      struct chunk_summary summary = {0};
      if (source->parts[part].rows > 0)
        arena_check(arena, source->methods->summarize(source, part, output->column, &summary,
                                                      arena->error));
      bytes += summary.byte_count > 0 ? (double)summary.byte_count / (double)source->rows : 0;
    }
  return bytes;
}

static void finish_picks(struct sheet *sheet, struct field *field, const struct output *output) {
  struct arena *arena = &sheet->store->arena;
  struct site *host = store_host(sheet->store);
  struct field numbers = field_copy(host, sheet->site, field, sheet->rows);
  struct value *values = list_create(sheet->store, sheet->rows + 1);
  struct picked_bytes *bytes = ARENA_NEW(arena, struct picked_bytes);
  arena_defer(arena, picked_bytes_free, bytes);
  struct chosen_rows rows = {device_buffer_address(numbers.words), 1, (uint32_t)sheet->rows};
  arena_check(arena,
              source_pick(output->source, output->column, rows, values + 1, bytes, arena->error));
  field_free(host, numbers);
  struct field picked = field_of_rows(sheet->site, values, sheet->rows);
  field_free(sheet->site, *field);
  *field = picked;
}

static void finish_numbers(struct sheet *sheet, struct field *field, struct field *types,
                           int type) {
  struct numbers numbers = {field->words, types ? site_share(sheet->site, types->words) : NULL,
                            type};
  if (types)
    field_tighten(sheet->site, types, sheet->rows);
  if (types && types->layout.nullable) /* TYPE_OVERFLOW */
    STORE_DECLINE(sheet->store, "a sum does not fit an integer");
  field->words = NULL;
  *field = field_of_numbers(sheet->site, numbers, sheet->rows);
}

static void finish_fields(struct sheet *sheet, const struct plan *plan) {
  struct field *types = sheet->fields + plan->output_count;
  for (int i = 0; i < plan->output_count; i++) {
    const struct output *output = &plan->outputs[i];
    if (output->layout)
      finish_codes(sheet, &sheet->fields[i], output->layout);
    else if (output->source)
      finish_picks(sheet, &sheet->fields[i], output);
    else
      finish_numbers(sheet, &sheet->fields[i], output->type_word >= 0 ? types++ : NULL,
                     output->type);
  }
  sheet_keep_fields(sheet, plan->output_count);
}

static void abandon(void *context) {
  struct filling *filling = context;
  device_buffer_release(filling->spacious);
  if (filling->sheet)
    sheet_keep_fields(filling->sheet, 0);
}

struct sheet *fill_sheet(struct run *run, struct store *store, int64_t rows) {
  struct sheet *sheet = sheet_create(store_host(store), 0);
  struct filling *filling = ARENA_NEW(run->arena, struct filling);
  *filling = (struct filling){run, run_last_stage(run), store, sheet, .capacity = -1};
  arena_defer(run->arena, abandon, filling);
  list_words(filling);
  run->fills_sheet = true;
  while (!take_spans(filling, rows))
    run->result_rows = sheet->rows = 0;
  make_room(filling, NULL, 0);
  if (sheet->rows > FEW_ROWS)
    store_check_text(store, (double)sheet->rows * picked_bytes_a_row(run->arena, run->plan));
  check_and_sort(filling);
  finish_fields(sheet, run->plan);
  filling->sheet = NULL;
  return sheet;
}

#include "column/opened_layout.h"

#include "base/parallel.h"
#include "column/bit_stream.h"
#include "column/decimal.h"
#include "column/sorted_column.h"
#include "column/visit.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
  NULL_BIT = 1 << SQLITE_NULL,
  INTEGER_BIT = 1 << SQLITE_INTEGER,
  FLOAT_BIT = 1 << SQLITE_FLOAT,
  TEXT_BIT = 1 << SQLITE_TEXT,
  GUESSED_TEXT_BYTES = 32,
  LEAST_UNIQUE_ROWS = 4096 /* for fewer, a dictionary costs next to nothing */
};

/* One core's seconds to bring a row into a dictionary. */
static const double REPEATED_ROW = 20e-9, VARIED_ROW = 250e-9, UNIQUE_ROW = 500e-9,
                    ASCENDING_ROW = 250e-9;

static const struct code_range no_codes = {.low = UINT64_MAX};

/* A layout in the making. */
struct draft {
  struct source *source;
  int64_t most_values;
  struct opened_layout *opened;
  struct layout *layout;
  struct chunk_summary *summaries; /* of each part */
  struct piece *unbounded;
};

static bool has_values(const struct chunk_summary *summary) {
  return summary->types & ~NULL_BIT;
}

static bool only_numbers(unsigned types) {
  return !(types & ~(NULL_BIT | INTEGER_BIT | FLOAT_BIT));
}

static bool has_number_bounds(const struct chunk_summary *summary) {
  return value_is_number(&summary->low) && value_is_number(&summary->high);
}

static struct hash summary_key(const struct draft *draft, int part) {
  return cache_key(draft->source->parts[part].identity, "summary", draft->layout->column);
}

static int summarize_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  struct draft *draft = context;
  int part = draft->unbounded[index].part;
  chunk_summarize(chunk, &draft->summaries[part]);
  if (!only_numbers(draft->summaries[part].types))
    return layout_false_summary(draft->source, draft->layout, part, error);
  if (!draft->source->transient)
    cache_write_note(summary_key(draft, part), &draft->summaries[part], sizeof *draft->summaries);
  return SQLITE_OK;
}

/* Numbers that come without bounds are read to find them. */
static int read_summaries(struct draft *draft, struct error *error) {
  struct source *source = draft->source;
  int column = draft->layout->column, count = 0;
  for (int part = 0; part < source->part_count; part++) {
    struct chunk_summary *summary = &draft->summaries[part];
    if (source->parts[part].rows == 0)
      continue;
    int status = source->methods->summarize(source, part, column, summary, error);
    if (status != SQLITE_OK)
      return status;
    if (has_values(summary) && only_numbers(summary->types) && !has_number_bounds(summary) &&
        (source->transient || !cache_read_note(summary_key(draft, part), summary, sizeof *summary)))
      draft->unbounded[count++] = source_whole_part(source, part);
  }
  return source_visit(source, column, draft->unbounded, count,
                      (struct visitor){NEED_ROWS, summarize_chunk, draft}, error);
}

/* Of the bases that need the fewest bits, the one with most trailing zeros: writes seldom change
 * it. */
static int64_t choose_base(int64_t low, int64_t high, int width) {
  int bits = width == 8 ? 64 : bit_stream_bits((uint64_t)high - (uint64_t)low + 1);
  __int128 least = high - (((__int128)1 << bits) - 1), most = (__int128)low - 1;
  if (least <= 0 && most >= 0)
    return 0;
  __int128 step = (__int128)1 << 64;
  while ((most & -step) < least)
    step /= 2;
  return (int64_t)(uint64_t)(most & -step);
}

/* A bound as an integer at the layout's scale, rounded in the direction `outward`, -1 or 1. */
static bool scale_bound(const struct layout *layout, const struct value *bound, int outward,
                        int64_t *scaled) {
  if (layout->kind == LAYOUT_INTEGER && bound->type == SQLITE_INTEGER) {
    *scaled = bound->integer;
    return true;
  }
  double real = number_as_real(bound), product = real * decimal_power(layout->scale);
  if (decimal_from_real(real, layout->scale, scaled))
    return true;
  if (!(fabs(product) + 2 < decimal_limit(layout->scale)))
    return false;
  *scaled = (int64_t)product + outward;
  return true;
}

static struct code_range *part_range(const struct draft *draft, int part) {
  return &draft->opened->ranges[draft->opened->leaf_count + part];
}

static bool lay_out_scaled(struct draft *draft, enum layout_kind kind, int scale) {
  struct layout *layout = draft->layout;
  layout->kind = kind;
  layout->scale = scale;
  int64_t least = INT64_MAX, most = INT64_MIN;
  for (int part = 0; part < draft->source->part_count; part++) {
    const struct chunk_summary *summary = &draft->summaries[part];
    int64_t low, high;
    if (!has_values(summary))
      continue;
    if (!scale_bound(layout, &summary->low, -1, &low) ||
        !scale_bound(layout, &summary->high, 1, &high) || low > high)
      return false;
    least = low < least ? low : least;
    most = high > most ? high : most;
    part_range(draft, part)->low = (uint64_t)low;
    part_range(draft, part)->high = (uint64_t)high;
  }
  if (least == INT64_MIN && most == INT64_MAX)
    return false; /* no code is left for NULL */
  layout->width = least > most ? 1 : width_for((uint64_t)most - (uint64_t)least + 1);
  layout->base = least > most ? 0 : choose_base(least, most, layout->width);
  for (int part = 0; part < draft->source->part_count; part++) {
    if (has_values(&draft->summaries[part])) {
      part_range(draft, part)->low -= (uint64_t)layout->base;
      part_range(draft, part)->high -= (uint64_t)layout->base;
    }
  }
  return true;
}

static void lay_out_doubles(struct draft *draft) {
  struct layout *layout = draft->layout;
  layout->kind = LAYOUT_DOUBLE;
  layout->width = 8;
  layout->scale = 0;
  layout->least_magnitude = INFINITY;
  for (int part = 0; part < draft->source->part_count; part++) {
    const struct chunk_summary *summary = &draft->summaries[part];
    if (!has_values(summary))
      continue;
    double low = number_as_real(&summary->low), high = number_as_real(&summary->high);
    part_range(draft, part)->low = double_code(low == 0 ? -0.0 : fmax(low, -INFINITY));
    part_range(draft, part)->high = double_code(high == 0 ? 0.0 : fmin(high, INFINITY));
    layout->least_magnitude = fmin(layout->least_magnitude, fmax(summary->least_magnitude, 0));
  }
}

static bool lay_out_numbers(struct draft *draft) {
  struct layout *layout = draft->layout;
  if (!(layout->types & FLOAT_BIT))
    return lay_out_scaled(draft, LAYOUT_INTEGER, 0);
  bool whole_is_integer = true, scaled = true;
  int scale = 0;
  for (int part = 0; part < draft->source->part_count; part++) {
    const struct chunk_summary *summary = &draft->summaries[part];
    if (!has_values(summary))
      continue;
    whole_is_integer &= summary->whole_is_integer;
    scaled &= summary->scale >= 0 && summary->scale <= DECIMAL_MOST_SCALE;
    scale = summary->scale > scale ? summary->scale : scale;
  }
  if (layout->types & INTEGER_BIT && !whole_is_integer)
    return false;
  layout->whole_is_integer = layout->types & INTEGER_BIT;
  if (!scaled || !lay_out_scaled(draft, LAYOUT_DECIMAL, scale))
    lay_out_doubles(draft);
  return true;
}

/* The first code whose value compares with `bound` above `order`. */
static uint64_t first_code_above(const struct dictionary *dictionary, const struct value *bound,
                                 int order) {
  uint64_t low = 1, high = dictionary->count;
  while (low < high) {
    uint64_t middle = (low + high) / 2;
    if (value_compare(&dictionary->values[middle], bound) > order)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static void lay_out_dictionary(struct draft *draft, struct dictionary *dictionary) {
  struct layout *layout = draft->layout;
  draft->opened->dictionary = dictionary;
  *layout = (struct layout){.kind = LAYOUT_DICTIONARY,
                            .column = layout->column,
                            .width = width_for(dictionary->count - 1),
                            .values = dictionary->values,
                            .dictionary = dictionary,
                            .types = dictionary->types | (layout->types & NULL_BIT)};
  bool whole = draft->opened->form <= FORM_DICTIONARY;
  for (int part = 0; part < draft->source->part_count; part++) {
    const struct chunk_summary *summary = &draft->summaries[part];
    if (!has_values(summary))
      continue;
    struct code_range *range = part_range(draft, part);
    bool low = whole && summary->low.type != SQLITE_NULL;
    bool high = whole && summary->high.type != SQLITE_NULL;
    range->low = low ? first_code_above(dictionary, &summary->low, -1) : 1;
    range->high = (high ? first_code_above(dictionary, &summary->high, 0) : dictionary->count) - 1;
  }
}

static bool is_nearly_unique(const struct draft *draft) {
  int64_t unique = 0, all = 0;
  for (int part = 0; part < draft->source->part_count; part++) {
    int64_t rows = has_values(&draft->summaries[part]) ? draft->source->parts[part].rows : 0;
    all += rows;
    unique += draft->summaries[part].repetitive ? 0 : rows;
  }
  return unique > LEAST_UNIQUE_ROWS && unique > all / 2;
}

static void lay_out_text(struct draft *draft) {
  const struct source *source = draft->source;
  draft->layout->kind = LAYOUT_TEXT;
  draft->layout->width = 8;
  for (int part = 0; part < source->part_count; part++) {
    int64_t bytes = draft->summaries[part].byte_count;
    bytes = bytes < 0 ? (int64_t)source->parts[part].rows * GUESSED_TEXT_BYTES : bytes;
    draft->opened->text_bytes += (double)bytes / (double)source->rows;
  }
}

static bool lay_out_as_held(struct draft *draft) {
  int column = draft->layout->column;
  const struct source *source = draft->source;
  const struct layout *held = source->aids && column >= 0 ? source->aids[column].layout : NULL;
  if (!held || draft->opened->form > (held->dictionary ? FORM_DICTIONARY : FORM_NATURAL))
    return false;
  *draft->layout = *held;
  draft->layout->column = column;
  draft->opened->dictionary = held->dictionary;
  draft->opened->is_held = true;
  for (int part = 0; part < source->part_count && held->low <= held->high; part++)
    *part_range(draft, part) = (struct code_range){held->low, held->high, held->nullable};
  return true;
}

static void choose_kind(struct draft *draft, struct arena *arena) {
  struct layout *layout = draft->layout;
  bool natural = draft->opened->form == FORM_NATURAL;
  if (lay_out_as_held(draft) || (natural && only_numbers(layout->types) && lay_out_numbers(draft)))
    return;
  bool text = natural && (layout->types & ~NULL_BIT) == TEXT_BIT;
  struct dictionary *dictionary = NULL;
  int status =
      text && is_nearly_unique(draft)
          ? SIEVE_DECLINED
          : dictionary_open(draft->source, layout->column, draft->opened->form, draft->most_values,
                            &dictionary, &draft->opened->settled_identity, arena->error);
  if (dictionary) {
    arena_defer(arena, cache_release, dictionary);
    lay_out_dictionary(draft, dictionary);
  } else if (status == SIEVE_DECLINED && text) {
    lay_out_text(draft);
  } else if (status == SIEVE_DECLINED) {
    draft->opened->declined_at = draft->most_values;
  } else {
    arena_check(arena, status);
  }
}

int layout_packed_bits(const struct source *source, const struct layout *layout) {
  if (source->transient || source->methods->lend_codes || source->methods->load ||
      layout_opened(layout)->is_held || layout->width == 8)
    return 0;
  int bits = bit_stream_bits(layout->high);
  return bits < 8 * layout->width && width_for(layout->high) == layout->width ? bits : 0;
}

static void finish_layout(const struct source *source, struct opened_layout *opened) {
  struct layout *layout = &opened->layout;
  for (size_t node = (size_t)opened->leaf_count - 1; node > 0; node--)
    opened->ranges[node] = code_range_union(opened->ranges[2 * node], opened->ranges[2 * node + 1]);
  struct code_range all = opened->ranges[1];
  if (opened->dictionary)
    all = (struct code_range){1, opened->dictionary->count - 1, all.nullable};
  layout->low = all.low <= all.high ? all.low : 1;
  layout->high = all.low <= all.high ? all.high : 0;
  layout->nullable = all.nullable;
  layout->packed_bits = layout_packed_bits(source, layout);
  int64_t words[] = {layout->kind == LAYOUT_DECIMAL ? LAYOUT_INTEGER : layout->kind, layout->width,
                     layout->base, layout->scale};
  layout->identity =
      opened->dictionary ? opened->dictionary->item.key : hash_bytes(words, sizeof words);
}

static void build(void *context) {
  struct draft *draft = context;
  struct source *source = draft->source;
  struct arena *arena = &source->state->arena;
  arena_check(arena, read_summaries(draft, arena->error));
  struct opened_layout *opened = ARENA_NEW(arena, struct opened_layout);
  *opened = *draft->opened;
  draft->opened = opened;
  draft->layout = &opened->layout;
  while (opened->leaf_count < source->part_count)
    opened->leaf_count *= 2;
  opened->ranges = arena_array(arena, 2 * (size_t)opened->leaf_count, sizeof *opened->ranges);
  for (int part = 0; part < opened->leaf_count; part++) {
    unsigned types = part < source->part_count ? draft->summaries[part].types : 0;
    *part_range(draft, part) = no_codes;
    part_range(draft, part)->nullable = types & NULL_BIT;
    opened->layout.types |= types;
  }
  choose_kind(draft, arena);
  finish_layout(source, opened);
  struct column_state *column = &source->state->columns[opened->layout.column];
  opened->next = column->layouts;
  column->layouts = opened;
}

static int add_layout(struct source *source, int column, enum form form, int64_t most_values,
                      struct error *error) {
  struct opened_layout blank = {
      .layout.column = column, .form = form, .declined_at = -1, .leaf_count = 1};
  size_t size = (size_t)source->part_count + 1;
  struct draft draft = {source,
                        most_values,
                        &blank,
                        &blank.layout,
                        calloc(size, sizeof *draft.summaries),
                        calloc(size, sizeof *draft.unbounded)};
  int status = draft.summaries && draft.unbounded
                   ? arena_run(&source->state->arena, build, &draft, error)
                   : error_no_memory(error);
  free(draft.summaries);
  free(draft.unbounded);
  return status;
}

static struct opened_layout *find_opened(const struct source *source, int column, enum form form) {
  struct opened_layout *opened = source->state ? source->state->columns[column].layouts : NULL;
  while (opened && opened->form != form)
    opened = opened->next;
  return opened;
}

/* The first part speaks for all. */
double layout_seconds_to_open(struct source *source, int column, bool coded) {
  struct chunk_summary first;
  struct error ignored; /* opening it will tell */
  if (source->part_count == 0 || source->parts[0].rows == 0 ||
      find_opened(source, column, coded ? FORM_DICTIONARY : FORM_NATURAL) ||
      source->methods->summarize(source, 0, column, &first, &ignored) != SQLITE_OK ||
      only_numbers(first.types) || (!first.repetitive && !coded))
    return 0;
  int64_t rows = dictionary_unread_rows(source, column);
  double each = first.varied                                             ? VARIED_ROW
                : first.repetitive                                       ? REPEATED_ROW
                : rows == source->rows && column_ascends(source, column) ? ASCENDING_ROW
                                                                         : UNIQUE_ROW;
  return (double)rows * each / parallel_width();
}

int layout_open(struct source *source, int column, enum form form, int64_t most_values,
                const struct layout **layout, struct error *error) {
  int status = source_prepare(source, error);
  if (status != SQLITE_OK)
    return status;
  struct opened_layout *opened = find_opened(source, column, form);
  if (!opened || (opened->declined_at >= 0 && opened->declined_at < most_values)) {
    if ((status = add_layout(source, column, form, most_values, error)) != SQLITE_OK)
      return status;
    opened = source->state->columns[column].layouts;
  }
  if (!opened || opened->declined_at >= 0 ||
      (opened->dictionary && (int64_t)opened->layout.high > most_values))
    return error_set(error, SIEVE_DECLINED, "a column has more than %" PRId64 " distinct values",
                     most_values);
  *layout = &opened->layout;
  return SQLITE_OK;
}

double layout_row_bytes(const struct layout *layout) {
  return layout->width + layout_opened(layout)->text_bytes;
}

struct value layout_value(const struct layout *layout, uint64_t code) {
  assert(layout->kind != LAYOUT_TEXT &&
         (layout->kind != LAYOUT_DICTIONARY || code <= layout->high));
  if (code == 0)
    return value_null();
  int64_t word = (int64_t)((uint64_t)layout->base + code);
  if (layout->kind == LAYOUT_INTEGER)
    return value_integer(word);
  if (layout->kind == LAYOUT_DECIMAL)
    return value_number((double)word / decimal_power(layout->scale), layout->whole_is_integer);
  if (layout->kind == LAYOUT_DICTIONARY)
    return layout->values[code];
  return value_number(code_double(code), layout->whole_is_integer);
}

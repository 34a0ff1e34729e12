/* The filters as kernels/scan/gpu.cl calls them, from the cheapest way to test many rows to the
 * cheapest way to test few:
 *
 *   Passes   test a whole tile in registers, without a branch.
 *   Late     a work-item tests its own rows that are left, one by one.
 *   Queued   the work-group shares out the rows that are left. */
#include "codegen/filters_state.h"
#include "plan/core/slotting.h"

#include <math.h>

enum {
  TILE = 16,
  SHORT_RUN = 4, /* the rows of a wide column that one load brings; see kernels/scan/tiles.cl */
  TEAM = 8,
  GROUP = 256,
  LARGE_GROUP = 1024, /* shares one copy of a bitmap among more work-items */
  ROWS_FOR_LARGE_GROUPS = 1 << 22,
  LEAST_QUEUE_ROWS_AN_ITEM = 2,
  MOST_QUEUE_ROWS_AN_ITEM = 4,
  LEAST_SINK_BYTES = 8 << 10, /* that a longer queue must leave */
  MOST_NEAR_WORDS = 8192,
  LOCAL_BYTES_FOR_NEAR = 48 << 10,
  NEAR_GRAIN = 512,      /* sizes are rounded up to so many words, for fewer shapes */
  ROWS_A_NEAR_WORD = 128 /* with fewer rows, copying a bitmap costs more than it saves */
};

/* Shares of the rows that are left. */
#define UNFILTERED_SHARE 0.3 /* by all filters: above it, a work-item takes one row at a time */
#define PASS_SHARE 0.15      /* from it, a probe is a pass */
#define SPARSE_SHARE 0.15    /* below it, many a tile is empty, and loads no further column */
#define CROWDED_SHARE 0.1    /* from it, and */
#define SCARCE_SHARE 0.005   /* below it, too many lanes would idle in a late filter */

struct passes {
  struct filters *filters;
  struct emitter *emitter;
  struct text *function; /* the passes are written aside, so that their loads can go first */
  int tiles_loaded;
  size_t near_words;
};

/* Whether it is a probe that is cheap, and harmless for a row past the end. */
static bool is_simple_probe(const struct node *node, const struct node *row) {
  if (node && node->op == OP_NOT)
    return is_simple_probe(node->operands[0], row);
  return node && (node->op == OP_BIT || node->op == OP_LOAD) &&
         node_is_sequential(node->operands[0], row);
}

static void open_pass(struct emitter *emitter) {
  emit_line(emitter, "kept = 0;\n#pragma unroll");
  emit_open(emitter, "for (int i = 0; i < TILE; i++)");
  emit_line(emitter, "const int row = TILE_ROW(first, i);");
}

static void close_pass(struct emitter *emitter, const char *condition) {
  emit_line(emitter, "kept |= (%s) << i;", condition);
  emit_close(emitter, 0);
  emit_line(emitter, "alive &= kept;");
  emitter->masked = true;
}

/* Of the conditions from `first` that are taken. */
static void write_pass(const struct passes *passes, int first) {
  if (first == passes->filters->taken)
    return;
  open_pass(passes->emitter);
  close_pass(passes->emitter, filters_conjunction(passes->filters, first));
}

/* Moves the passes that are written into the function, after the loads that they add. */
static void add_passes(struct passes *passes) {
  struct emitter *emitter = passes->emitter;
  const char *text = emitter->body->bytes;
  emitter->body = passes->function;
  for (; passes->tiles_loaded < emitter->tile_count; passes->tiles_loaded++) {
    const struct array *array = emitter->tiles[passes->tiles_loaded];
    emit_line(emitter, "TILE_LOAD(tile%d, %s, first, %d);", passes->tiles_loaded,
              emit_array(emitter, array), array_item_bits(array));
  }
  text_append(passes->function, text);
}

static void write_sequential_passes(struct passes *passes) {
  struct filters *filters = passes->filters;
  while (filters_next_is_sequential(filters) && filters->share >= SPARSE_SHARE)
    filters_take(filters);
  write_pass(passes, 0);
  if (!filters_next_is_sequential(filters))
    return;
  add_passes(passes);
  emit_line(passes->emitter, "if (!alive) return 0;");
  passes->emitter->body = text_create(passes->emitter->arena);
  int first = filters->taken;
  while (filters_next_is_sequential(filters))
    filters_take(filters);
  write_pass(passes, first);
}

/* A bitmap's copy in local memory. */
struct near {
  const struct node *index; /* into the copy */
  int64_t shift;            /* from that to the bitmap's own */
  size_t words;             /* before it is folded */
  double chance;
};

/* The copy goes by the scanned code where that takes little more room, which saves arithmetic. */
static struct near near_of(const struct filters *filters, const struct node *probe) {
  const struct node *row = filters->emitter->row;
  if (probe->op != OP_BIT || probe->array->input || !is_simple_probe(probe, row) ||
      (double)probe->array->count * ROWS_A_NEAR_WORD > filters->pipeline->rows * filters->share)
    return (struct near){.chance = 1};
  struct near near = {probe->operands[0], 0, probe->array->count, probe->chance};
  struct slotting slots;
  const struct node *code = slotted_code(near.index, row, &slots);
  size_t words = code ? (size_t)code->high / 32 + 1 : SIZE_MAX;
  if (words <= (near.words > MOST_NEAR_WORDS ? 2 * near.words : MOST_NEAR_WORDS) &&
      words <= 2 * near.words + NEAR_GRAIN &&
      (slots.first < slots.low || !code->array->layout->nullable))
    near = (struct near){code, (int64_t)slots.first - slots.low, words, probe->chance};
  if (near.words > MOST_NEAR_WORDS) {
    double set = 1 - pow(1 - probe->chance, 2.0 * (double)probe->array->count / MOST_NEAR_WORDS);
    near.chance += (1 - near.chance) * set * set;
  }
  return near;
}

static void move_condition(struct filters *filters, int from, int to) {
  const struct node *moved = filters->conditions[from];
  for (int step = from < to ? 1 : -1; from != to; from += step)
    filters->conditions[from] = filters->conditions[from + step];
  filters->conditions[to] = moved;
}

/* The rows that pass a folded copy probe the bitmap itself. Few of those probes hit a cache, so
 * others that drop about as many go first. */
static void probe_again(struct filters *filters, double near_chance) {
  int place = filters->taken;
  struct node *again = ARENA_NEW(filters->emitter->arena, struct node);
  *again = *filters->conditions[place];
  again->chance /= near_chance;
  filters->conditions[place] = again;
  filters->share *= near_chance;
  while (place + 1 < filters->count &&
         filters->conditions[place + 1]->chance < fmin(2 * again->chance, 0.5) &&
         is_simple_probe(filters->conditions[place + 1], filters->emitter->row))
    place++;
  move_condition(filters, filters->taken, place);
}

/* Probes of global memory are slow when every lane goes elsewhere, so the one that drops most rows
 * goes to a copy in local memory. */
static void write_near_pass(struct passes *passes) {
  struct filters *filters = passes->filters;
  struct emitter *emitter = passes->emitter;
  struct near near = {.chance = 0.5};
  int best = -1;
  for (int i = filters->taken; i < filters->count && filters->share >= PASS_SHARE; i++) {
    struct near each = near_of(filters, filters->conditions[i]);
    best = each.chance < near.chance ? i : best;
    near = best == i ? each : near;
  }
  if (best < 0)
    return;
  const struct array *bitmap = filters->conditions[best]->array;
  bool is_folded = near.words > MOST_NEAR_WORDS;
  text_format(emitter->defines, "#define NEAR_SOURCE %s\n", emit_array(emitter, bitmap));
  emit_define(emitter, "NEAR_FOLDED", is_folded);
  emit_number(emitter, "near_source_words", (int64_t)bitmap->count);
  emit_number(emitter, "near_shift", near.shift);
  open_pass(emitter);
  close_pass(emitter,
             arena_printf(emitter->arena, "NEAR_BIT(near, %s)", emit_node(emitter, near.index)));
  passes->near_words =
      is_folded ? MOST_NEAR_WORDS : (near.words + NEAR_GRAIN - 1) / NEAR_GRAIN * NEAR_GRAIN;
  move_condition(filters, best, filters->taken);
  if (is_folded)
    probe_again(filters, near.chance);
  else
    filters_take(filters);
}

/* Returns NEAR_WORDS. */
static size_t write_keep(struct filters *filters, bool may_copy) {
  struct emitter *emitter = filters->emitter;
  struct passes passes = {filters, emitter, .function = emitter->body};
  emit_open(emitter, "INLINE uint keep(const struct query *q, __local const uint *near, "
                     "const int first, uint alive)");
  emit_line(emitter, "uint kept;");
  emitter->body = text_create(emitter->arena);
  emitter->tiled = true;
  write_sequential_passes(&passes);
  if (may_copy)
    write_near_pass(&passes);
  while (filters->share >= PASS_SHARE && is_simple_probe(filters_next(filters), emitter->row)) {
    filters_take(filters);
    write_pass(&passes, filters->taken - 1);
  }
  add_passes(&passes);
  emitter->tiled = false;
  emit_line(emitter, "return alive;");
  emit_close(emitter, 0);
  return passes.near_words;
}

/* A range of keys may have done the work of their probe. */
static bool drops_many(const struct pipeline *pipeline, const struct node *condition) {
  for (int i = 0; i < pipeline->key_range_count; i++)
    if (pipeline->key_ranges[i].hit == condition && pipeline->key_ranges[i].share < 1)
      return false;
  return true;
}

/* Where the late filters end and the queued ones begin. */
static int first_queued(struct filters filters) {
  while (filters_next(&filters) && filters.share < CROWDED_SHARE && filters.share >= SCARCE_SHARE &&
         drops_many(filters.pipeline, filters_next(&filters)))
    filters_take(&filters);
  return filters.taken;
}

static size_t queue_length(const struct device_traits *device, size_t near_words, int group_size) {
  size_t rows = MOST_QUEUE_ROWS_AN_ITEM * (size_t)group_size;
  while (rows > LEAST_QUEUE_ROWS_AN_ITEM * (size_t)group_size &&
         (near_words + rows) * sizeof(uint32_t) + LEAST_SINK_BYTES > device->local_bytes)
    rows -= (size_t)group_size;
  return rows;
}

static bool leave_most_rows(struct filters filters) {
  while (filters_next(&filters))
    filters_take(&filters);
  return filters.share > UNFILTERED_SHARE;
}

/* Whether some tile is wide, and a short run of each is whole words. */
static bool suit_short_runs(const struct emitter *emitter) {
  bool is_wide = false, are_whole = true;
  for (int i = 0; i < emitter->tile_count; i++) {
    is_wide |= array_item_bits(emitter->tiles[i]) >= 32;
    are_whole &= array_item_bits(emitter->tiles[i]) * SHORT_RUN % 32 == 0;
  }
  return is_wide && are_whole;
}

struct filters_written filters_write_for_gpu(struct filters *filters,
                                             const struct device_traits *device) {
  struct emitter *emitter = filters->emitter;
  const struct pipeline *pipeline = filters->pipeline;
  struct kernel *kernel = emitter->kernel;
  filters->count = leave_most_rows(*filters) ? 0 : filters->count;
  bool tiled = filters->count > 0;
  /* Work-items share rows through local memory, which takes a large scan and any order. */
  bool queued = tiled && pipeline->sink == SINK_GROUP_TABLE;
  size_t near_words =
      tiled ? write_keep(filters, queued && device->local_bytes >= LOCAL_BYTES_FOR_NEAR) : 0;
  filters_write_list(filters, "LATE_FILTERS", queued ? first_queued(*filters) : filters->count);
  filters_write_list(filters, "QUEUED_FILTERS", filters->count);

  bool large = queued && pipeline->rows >= ROWS_FOR_LARGE_GROUPS && !pipeline->most_items;
  int wanted = large ? LARGE_GROUP : GROUP;
  kernel->group_size = wanted < device->group_size ? wanted : device->group_size;
  kernel->rows_an_item = tiled ? TILE : 1;
  bool interleaved = queued && suit_short_runs(emitter);
  size_t queue_rows = queued ? queue_length(device, near_words, kernel->group_size) : 0;
  emit_define(emitter, "TILE", kernel->rows_an_item);
  emit_define(emitter, "RUN", interleaved ? SHORT_RUN : TILE);
  emit_define(emitter, "TEAM", interleaved ? TEAM : 1);
  emit_define(emitter, "NEAR_WORDS", (int64_t)near_words);
  emit_define(emitter, "QUEUE_ROWS", (int64_t)queue_rows);
  return (struct filters_written){filters->count, (near_words + queue_rows) * sizeof(uint32_t)};
}

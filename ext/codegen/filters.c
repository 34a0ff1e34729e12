#include "codegen/filters.h"

#include <math.h>

enum {
  TILE = 16,
  SHORT_RUN = 4, /* the rows of a wide column that one load brings; see kernels/scan/launch.cl */
  TEAM = 8,
  GROUP = 256,
  LARGE_GROUP = 1024, /* shares one copy of a bitmap among more work-items */
  ROWS_FOR_LARGE_GROUPS = 1 << 22,
  QUEUE_ROWS_AN_ITEM = 2,
  MOST_NEAR_WORDS = 8192,
  LOCAL_BYTES_FOR_NEAR = 48 << 10,
  NEAR_GRAIN = 512,      /* sizes are rounded up to so many words, for fewer shapes */
  ROWS_A_NEAR_WORD = 512 /* with fewer rows, copying a bitmap costs more than it saves */
};

/* On a GPU, a filter reads its columns for all rows while at least this share is left: memory comes
 * in lines that would all be touched anyway. */
#define EAGER_SHARE 0.25
/* And if the filters leave more than this share, a work-item takes one row at a time. */
#define UNFILTERED_SHARE 0.3
/* If `keep` leaves less than this share, queueing the rows costs more than idle lanes do. */
#define QUEUED_SHARE 0.1

struct filters {
  struct emitter *emitter;
  const struct pipeline *pipeline;
  const struct node **conditions;
  int count;
  int taken;    /* by `keep` */
  double share; /* of the rows that those leave */
};

/* Whether it is a probe that is cheap, and harmless for a row past the end. */
static bool is_simple_probe(const struct node *node, const struct node *row) {
  if (node->op == OP_NOT)
    return is_simple_probe(node->operands[0], row);
  return (node->op == OP_BIT || node->op == OP_LOAD) && node_is_sequential(node->operands[0], row);
}

static bool next_is_simple_probe(const struct filters *filters) {
  return filters->taken < filters->count &&
         is_simple_probe(filters->conditions[filters->taken], filters->emitter->row);
}

static void take(struct filters *filters) {
  filters->share *= filters->conditions[filters->taken++]->chance;
}

static const char *conjunction(const struct filters *filters, int first, int end) {
  struct emitter *emitter = filters->emitter;
  const char *text = "1";
  for (int i = first; i < end; i++) {
    const char *part = emit_node(emitter, filters->conditions[i]);
    text = i == first ? part : arena_printf(emitter->arena, "%s & %s", text, part);
  }
  return text;
}

static void write_filter(const struct filters *filters, const char *name, int first, int end) {
  struct emitter *emitter = filters->emitter;
  emit_open(emitter, "INLINE int %s(const struct query *q, const int row)", name);
  emit_line(emitter, "return %s;", conjunction(filters, first, end));
  emit_close(emitter, 0);
}

static void write_cpu_keep(struct filters *filters) {
  struct emitter *emitter = filters->emitter;
  const struct node *first = filters->conditions[0];
  if (first->op == OP_BIT) {
    text_format(emitter->defines, "#define KEEP_BITS %s\n", emit_array(emitter, first->array));
    emit_open(emitter, "INLINE uint keep_slot(const struct query *q, const int row)");
    emit_line(emitter, "return %s;", emit_node(emitter, first->operands[0]));
    emit_close(emitter, 0);
  }
  if (filters->taken == 0)
    take(filters);
  write_filter(filters, "keep", 0, filters->taken);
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

/* The share of rows that pass a bitmap which is folded to fit local memory; 1 for anything else. */
static double near_chance(const struct filters *filters, const struct node *node) {
  if (node->op != OP_BIT || node->array->input || !is_simple_probe(node, filters->emitter->row) ||
      (double)node->array->count * ROWS_A_NEAR_WORD > filters->pipeline->rows * filters->share)
    return 1;
  return 1 - pow(1 - node->chance, fmax((double)node->array->count / MOST_NEAR_WORDS, 1));
}

/* Probes of global memory are slow when every lane goes elsewhere, so the first goes to a copy in
 * local memory. A bitmap that is too large is folded, and the rows that pass probe it again.
 * Returns the words of the copy. */
static size_t write_near_pass(struct filters *filters) {
  struct emitter *emitter = filters->emitter;
  int best = -1;
  double least = 0.5;
  for (int i = filters->taken; i < filters->count; i++) {
    double chance = near_chance(filters, filters->conditions[i]);
    if (chance < least) {
      least = chance;
      best = i;
    }
  }
  if (best < 0 || filters->share < EAGER_SHARE)
    return 0;
  const struct node *probe = filters->conditions[best];
  bool folded = probe->array->count > MOST_NEAR_WORDS;
  text_format(emitter->defines, "#define NEAR_SOURCE %s\n", emit_array(emitter, probe->array));
  emit_length(emitter, "near_source_words", probe->array);
  open_pass(emitter);
  const char *slot = emit_node(emitter, probe->operands[0]);
  close_pass(emitter, arena_printf(emitter->arena, "NEAR_BIT(near, %s%s)", slot,
                                   folded ? " & NEAR_WORDS * 32 - 1" : ""));
  filters->share *= least;
  if (folded)
    return MOST_NEAR_WORDS;
  for (int i = best; i > filters->taken; i--)
    filters->conditions[i] = filters->conditions[i - 1];
  filters->conditions[filters->taken++] = probe;
  return (probe->array->count + NEAR_GRAIN - 1) / NEAR_GRAIN * NEAR_GRAIN;
}

/* The passes are written aside, so that all their loads can go first. Returns NEAR_WORDS. */
static size_t write_gpu_keep(struct filters *filters, bool in_groups) {
  struct emitter *emitter = filters->emitter;
  struct text *body = emitter->body;
  emit_open(emitter, "INLINE uint keep(const struct query *q, __local const uint *near, "
                     "const int first, uint alive)");
  emitter->body = text_create(emitter->arena);
  emitter->tiled = true;
  emit_line(emitter, "uint kept;");
  if (filters->taken > 0) {
    open_pass(emitter);
    close_pass(emitter, conjunction(filters, 0, filters->taken));
  }
  size_t near_words = in_groups ? write_near_pass(filters) : 0;
  while (filters->share >= EAGER_SHARE && next_is_simple_probe(filters)) {
    open_pass(emitter);
    close_pass(emitter, conjunction(filters, filters->taken, filters->taken + 1));
    take(filters);
  }
  const char *passes = emitter->body->bytes;
  emitter->body = body;
  emitter->tiled = false;
  for (int i = 0; i < emitter->tile_count; i++)
    emit_line(emitter, "TILE_LOAD(tile%d, %s, first, %d);", i,
              emit_array(emitter, emitter->tiles[i]), emitter->tiles[i]->width);
  text_append(body, passes);
  emit_line(emitter, "return alive;");
  emit_close(emitter, 0);
  return near_words;
}

static void write_late_filters(const struct filters *filters) {
  struct emitter *emitter = filters->emitter;
  const char *list = "";
  for (int i = filters->taken; i < filters->count; i++) {
    const char *name = arena_printf(emitter->arena, "filter%d", i);
    write_filter(filters, name, i, i + 1);
    list = arena_printf(emitter->arena, "%s X(%s)", list, name);
  }
  text_format(emitter->defines, "#define LATE_FILTERS(X)%s\n", list);
}

static struct filters gather(struct emitter *emitter, const struct pipeline *pipeline, bool gpu) {
  struct filters filters = {.emitter = emitter, .pipeline = pipeline, .share = 1};
  const struct steps *steps = &pipeline->steps;
  double share = 1;
  for (int i = 0; pipeline->input && i < steps->count && !steps->items[i].first; i++) {
    ARENA_PUSH(emitter->arena, filters.conditions, filters.count, steps->items[i].condition);
    share *= steps->items[i].condition->chance;
  }
  if (gpu && share > UNFILTERED_SHARE)
    filters.count = 0;
  while (filters.taken < filters.count &&
         node_is_sequential(filters.conditions[filters.taken], steps->row))
    take(&filters);
  return filters;
}

static bool has_wide_tile(const struct emitter *emitter) {
  for (int i = 0; i < emitter->tile_count; i++)
    if (emitter->tiles[i]->width >= 4)
      return true;
  return false;
}

struct filters_written filters_write(struct emitter *emitter, const struct pipeline *pipeline,
                                     const struct device_traits *device) {
  struct kernel *kernel = emitter->kernel;
  struct filters filters = gather(emitter, pipeline, device->is_gpu);
  bool tiled = device->is_gpu && filters.count > 0;
  /* Work-items share rows through local memory, which takes a large scan and any order. */
  bool in_groups = tiled && pipeline->sink == SINK_GROUP_TABLE;
  size_t near_words = 0;
  if (tiled)
    near_words = write_gpu_keep(&filters, in_groups && device->local_bytes >= LOCAL_BYTES_FOR_NEAR);
  else if (filters.count > 0)
    write_cpu_keep(&filters);
  write_late_filters(&filters);

  bool queued = in_groups && filters.share >= QUEUED_SHARE;
  bool large = (queued || near_words > 0) && pipeline->rows >= ROWS_FOR_LARGE_GROUPS &&
               !pipeline->most_items;
  int wanted = !device->is_gpu ? 1 : large ? LARGE_GROUP : GROUP;
  kernel->group_size = wanted < device->group_size ? wanted : device->group_size;
  kernel->rows_an_item = tiled ? TILE : 1;
  bool interleaved = queued && has_wide_tile(emitter);
  size_t queue_rows = queued ? QUEUE_ROWS_AN_ITEM * (size_t)kernel->group_size : 0;
  emit_define(emitter, "FILTERED", filters.count > 0);
  emit_define(emitter, "TILE", kernel->rows_an_item);
  emit_define(emitter, "RUN", interleaved ? SHORT_RUN : TILE);
  emit_define(emitter, "TEAM", interleaved ? TEAM : 1);
  emit_define(emitter, "GROUP_SIZE", kernel->group_size);
  emit_define(emitter, "NEAR_WORDS", (int64_t)near_words);
  emit_define(emitter, "QUEUE_ROWS", (int64_t)queue_rows);
  return (struct filters_written){filters.count, (near_words + queue_rows) * sizeof(uint32_t)};
}
